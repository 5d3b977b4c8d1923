"use strict";
const $ = (id) => document.getElementById(id);
const test = JSON.parse($("test").textContent);
const storageKey = `lit-bwe-listening-${test.id}`;
const radios = [...document.getElementsByName("rating")];
const audio = $("audio");
const PAUSE_MS = 500;

let sitting = null; // {id, listener, position, exported, trials: [{pair, swapped, rating}]}
let heard = new Set();
let playing = null;
let queued = [];
let pause = null;

function complain(message) {
  $("problem").textContent = message;
  $("problem").hidden = false;
}

function withStorage(action) {
  try {
    action();
  } catch {
    complain("This browser cannot keep your answers. Save them before you close or reload the page.");
  }
}

const remember = () => withStorage(() => localStorage.setItem(storageKey, JSON.stringify(sitting)));
const current = () => sitting?.trials[sitting.position];

function shuffled(items) {
  return items.map((item) => [Math.random(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item);
}

// People favour what they heard last, so within each comparison each system comes second half of the time.
function drawTrials() {
  const swapped = new Map();
  const trials = shuffled([...test.pairs.keys()]).map((pair) => {
    const { comparison } = test.pairs[pair];
    swapped.set(comparison, !(swapped.get(comparison) ?? Math.random() < 0.5));
    return { pair, swapped: swapped.get(comparison), rating: null };
  });
  return shuffled(trials);
}

function stop() {
  clearTimeout(pause);
  audio.pause();
  playing = null;
  queued = [];
}

function playClip(index) {
  audio.src = test.clips[index];
  audio.play().catch((error) => {
    if (error.name === "AbortError") return; // another clip took over
    complain(`The sound could not be played: ${error.message}`);
    stop();
    show();
  });
}

function play(side, ...rest) {
  stop();
  [playing, queued] = [side, rest];
  const { pair, swapped } = current();
  playClip(test.pairs[pair][(side === "B") !== swapped ? "system" : "against"]);
  show();
}

audio.addEventListener("ended", () => {
  if (!playing) return;
  heard.add(playing);
  playing = null;
  if (queued.length) pause = setTimeout(play, PAUSE_MS, ...queued);
  show();
});

function show() {
  const trial = current();
  $("welcome").hidden = Boolean(sitting);
  $("pair").hidden = $("keys").hidden = !trial;
  $("done").hidden = !sitting || Boolean(trial);
  if (!trial) return;
  const rated = trial.rating !== null;
  $("count").textContent = `Pair ${sitting.position + 1} of ${sitting.trials.length}`;
  $("progress").value = sitting.trials.filter(({ rating }) => rating !== null).length;
  for (const side of "AB") {
    const button = $(`play-${side}`);
    button.classList.toggle("playing", playing === side);
    button.lastChild.textContent = playing === side ? "Playing…" : rated || heard.has(side) ? "✓ Play again" : "▶ Play";
  }
  $("scale").disabled = !rated && heard.size < 2;
  for (const radio of radios) radio.checked = Number(radio.value) === trial.rating;
  $("hint").textContent = $("scale").disabled ? "Hear both to the end" : rated ? "" : "Choose a rating";
  $("back").disabled = sitting.position === 0;
  $("next").disabled = !rated;
}

function goTo(position) {
  stop();
  heard = new Set();
  sitting.position = position;
  remember();
  show();
  $(current() ? "count" : "save").focus();
  if (current()?.rating === null) play("A", "B");
}

function rate(rating) {
  if ($("scale").disabled) return;
  current().rating = Math.max(-3, Math.min(3, rating));
  sitting.exported = false;
  remember();
  show();
}

function save() {
  const { id, listener, trials } = sitting;
  const answers = trials.filter(({ rating }) => rating !== null);
  const saved = new Date().toISOString();
  const file = { format: test.format, test: test.id, sitting: id, listener, saved, answers, key: test.key };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(file, null, 1)], { type: "application/json" }));
  link.download = `answers-${listener.replace(/[^\p{L}\p{N}]+/gu, "-")}-${id.slice(0, 4)}.json`;
  link.click();
  sitting.exported = true;
  remember();
}

$("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  const id = [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");
  sitting = { id, listener: $("listener").value.trim(), position: 0, exported: false, trials: drawTrials() };
  goTo(0);
});
$("restart").addEventListener("click", () => {
  if (!sitting.exported && !confirm("These answers have not been saved. Discard them?")) return;
  sitting = null;
  $("listener").value = "";
  remember();
  show();
});
$("volume").addEventListener("click", () => playClip(test.pairs[0].system));
$("play-A").addEventListener("click", () => play("A", ...(heard.has("B") || current().rating !== null ? [] : ["B"])));
$("play-B").addEventListener("click", () => play("B"));
$("next").addEventListener("click", () => goTo(sitting.position + 1));
for (const id of ["back", "review"]) $(id).addEventListener("click", () => goTo(sitting.position - 1));
for (const radio of radios) radio.addEventListener("change", () => rate(Number(radio.value)));
for (const button of document.querySelectorAll(".save")) button.addEventListener("click", save);

const step = (by) => rate(current().rating === null ? 0 : current().rating + by);
let lastKey = null;
const KEYS = {
  " ": () => play("A", "B"),
  a: () => play("A"),
  b: () => play("B"),
  arrowup: () => step(1),
  arrowdown: () => step(-1),
  arrowleft: () => $("back").click(),
  arrowright: () => $("next").click(),
  enter: () => $("next").click(),
  "-": () => {},
  ...Object.fromEntries([0, 1, 2, 3].map((size) => [size, () => rate(lastKey === "-" ? -size : size)])),
};
document.addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || !current() || event.ctrlKey || event.metaKey || event.altKey) return;
  if (["Enter", " "].includes(event.key) && event.target.matches("#back, .save")) return; // reached with Tab
  event.preventDefault();
  if (!event.repeat) action();
  lastKey = event.key;
});
// A mouse click must not leave the focus on a button, where Enter would press it again.
$("pair").addEventListener("click", (event) => event.detail && current() && $("count").focus());

function restore() {
  stop();
  heard = new Set();
  withStorage(() => (sitting = JSON.parse(localStorage.getItem(storageKey))));
  show();
}
// A second tab of the same test follows this one, so that it never writes older answers over newer ones.
addEventListener("storage", ({ key }) => key === storageKey && restore());
restore();
