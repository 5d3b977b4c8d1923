"use strict";
const $ = (id) => document.getElementById(id);
const test = JSON.parse($("test").textContent);
const storagePrefix = `lit-bwe-listening-${test.id}`;
const radios = [...document.getElementsByName("rating")];
const audio = $("audio");
const PAUSE_MS = 500;

// Every sitting in this browser, by storage key: {id, listener, position, trials: [{pair, swapped, rating}]}.
// None is ever removed, since a page cannot learn whether a download was kept.
const sittings = new Map();
let sitting = null;
let storageKey = null;
let played = new Set();
let playing = null;
let queued = [];
let pause = null;

const current = () => sitting?.trials[sitting.position];
const answers = ({ trials }) => trials.filter(({ rating }) => rating !== null);

function complain(message) {
  $("problem").textContent = message;
  $("problem").hidden = false;
}

function withStorage(action) {
  try {
    action();
  } catch {
    complain("This browser cannot keep your answers. Save them before you close or reload the page.");
    onbeforeunload = (event) => void (sittings.size && event.preventDefault());
  }
}

const store = () => withStorage(() => localStorage.setItem(storageKey, JSON.stringify(sitting)));

function load(key) {
  const stored = key?.startsWith(storagePrefix) && JSON.parse(localStorage.getItem(key));
  if (stored) sittings.set(key, stored);
}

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
  played.add(playing);
  playing = null;
  if (queued.length) pause = setTimeout(play, PAUSE_MS, ...queued);
  show();
});

function show() {
  const trial = current();
  $("welcome").hidden = Boolean(sitting);
  $("who").hidden = !sitting;
  $("name").textContent = sitting?.listener;
  $("pair").hidden = $("keys").hidden = !trial;
  $("done").hidden = !sitting || Boolean(trial);
  if (!trial) return;
  const rated = trial.rating !== null;
  $("count").textContent = `Pair ${sitting.position + 1} of ${sitting.trials.length}`;
  $("progress").value = answers(sitting).length;
  for (const side of "AB") {
    const button = $(`play-${side}`);
    button.classList.toggle("playing", playing === side);
    button.lastChild.textContent = playing === side ? "Playing…" : rated || played.has(side) ? "✓ Play again" : "▶ Play";
  }
  $("scale").disabled = !rated && played.size < 2;
  for (const radio of radios) radio.checked = Number(radio.value) === trial.rating;
  $("hint").textContent = $("scale").disabled ? "Hear both to the end" : rated ? "" : "Choose a rating";
  $("back").disabled = sitting.position === 0;
  $("next").disabled = !rated;
}

function listSittings() {
  const buttons = [...sittings].map(([key, each]) => {
    const button = document.createElement("button");
    button.textContent = `Continue as ${each.listener} (${answers(each).length} of ${each.trials.length} rated)`;
    button.addEventListener("click", () => resume(key));
    return button;
  });
  $("sittings").replaceChildren(...buttons);
  $("returning").hidden = !buttons.length;
}

// Whoever opens the page may not be who left it, so a sitting goes on only when its name is chosen.
function welcome() {
  stop();
  sitting = storageKey = null;
  $("listener").value = "";
  listSittings();
  show();
  $("title").focus();
}

function resume(key) {
  [storageKey, sitting] = [key, sittings.get(key)];
  goTo(sitting.position);
}

function goTo(position) {
  stop();
  played = new Set();
  sitting.position = position;
  store();
  show();
  $(current() ? "count" : "save").focus();
  if (current()?.rating === null) play("A", "B");
}

function rate(rating) {
  if ($("scale").disabled) return;
  current().rating = Math.max(-3, Math.min(3, rating));
  store();
  show();
  radios.find((radio) => radio.checked).focus(); // off any button, so that Enter now means next
}

function save() {
  const { id, listener } = sitting;
  const saved = new Date().toISOString();
  const file = { format: test.format, test: test.id, sitting: id, listener, saved, answers: answers(sitting), key: test.key };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(file, null, 1)], { type: "application/json" }));
  link.download = `answers-${listener.replace(/[^\p{L}\p{N}]+/gu, "-")}-${id.slice(0, 4)}.json`;
  link.click();
}

$("start").addEventListener("submit", (event) => {
  event.preventDefault();
  const id = [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");
  const key = `${storagePrefix}-${id}`;
  sittings.set(key, { id, listener: $("listener").value.trim(), position: 0, trials: drawTrials() });
  resume(key);
});
for (const id of ["switch", "restart"]) $(id).addEventListener("click", welcome);
$("volume").addEventListener("click", () => playClip(test.pairs[0].system));
$("play-A").addEventListener("click", () => play("A", ...(played.has("B") || current().rating !== null ? [] : ["B"])));
$("play-B").addEventListener("click", () => play("B"));
$("next").addEventListener("click", () => goTo(sitting.position + 1));
for (const id of ["back", "review"]) $(id).addEventListener("click", () => goTo(sitting.position - 1));
for (const radio of radios) radio.addEventListener("change", () => rate(Number(radio.value)));
for (const button of document.querySelectorAll(".save")) button.addEventListener("click", save);

// A tab gives up a sitting that another tab takes on, so that it never writes older answers over newer ones.
addEventListener("storage", ({ key }) => {
  withStorage(() => load(key));
  if (sitting && key === storageKey) welcome();
  else listSittings();
});
addEventListener("pageshow", () => {
  withStorage(() => Object.keys(localStorage).forEach((key) => withStorage(() => load(key))));
  welcome();
});
