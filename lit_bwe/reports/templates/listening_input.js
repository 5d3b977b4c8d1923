// Keys and clicks on the listening page, and the slips that must not become ratings.
const SIGN_MS = 2000;
const DOUBLE_CLICK_MS = 1000;
const DOUBLE_CLICK_PIXELS = 30;

let signLapses = null; // the time until which a typed minus sign holds

function typeDigit(size, time) {
  if (signLapses === null) rate(size);
  else if (time < signLapses) rate(-size);
  else if (!$("scale").disabled) $("hint").textContent = "Type the rating again"; // either sign may be meant
}

const step = (by) => rate(current().rating === null ? 0 : current().rating + by);
const KEYS = {
  " ": () => play("A", "B"),
  a: () => play("A"),
  b: () => play("B"),
  arrowup: () => step(1),
  arrowdown: () => step(-1),
  arrowleft: () => $("back").click(),
  arrowright: () => $("next").click(),
  enter: () => $("next").click(),
  ...Object.fromEntries([0, 1, 2, 3].map((size) => [size, (time) => typeDigit(size, time)])),
};

addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase(); // autofill sends none
  const presses = ["enter", " "].includes(key) && event.target.matches("button");
  if (event.repeat && presses) event.preventDefault();
  if (!current() || key === "shift") return; // some keyboards need Shift for digits
  const plain = !(event.ctrlKey || event.metaKey || event.altKey);
  const minus = plain && ["-", "−", "–"].includes(key);
  const action = plain && !presses && KEYS[key];
  if (action || minus) event.preventDefault();
  if (event.repeat) return;
  if (action) action(event.timeStamp);
  signLapses = !minus ? null : $("scale").disabled ? 0 : event.timeStamp + SIGN_MS;
});
for (const type of ["pointerdown", "click"]) addEventListener(type, () => (signLapses = null), true);

// The second half of a double click or tap would land on whatever the first half brought under the pointer.
let lastPress = null;
addEventListener("click", (event) => {
  if (!event.detail) return; // made by a key
  const { clientX: x, clientY: y, timeStamp: time } = event;
  const button = event.target.closest("button");
  const soon = lastPress && (event.detail > 1 || time - lastPress.time < DOUBLE_CLICK_MS);
  if (soon && button !== lastPress.button && Math.hypot(x - lastPress.x, y - lastPress.y) < DOUBLE_CLICK_PIXELS) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    lastPress = button?.matches(".player, .save, #volume") ? null : button && { button, x, y, time };
  }
}, true);
// A click must not leave the focus on a button, where Enter would press it again.
addEventListener("click", (event) => event.detail && current() && $("count").focus({ preventScroll: true }));
