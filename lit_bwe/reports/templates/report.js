"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const tabs of all(".tabs")) {
  const buttons = all("button", tabs);
  const panels = all(".panel", tabs.parentElement);
  buttons.forEach((button, chosen) => button.addEventListener("click", () => {
    for (const audio of all("audio")) audio.pause();
    buttons.forEach((other, index) => other.setAttribute("aria-pressed", index === chosen));
    panels.forEach((panel, index) => (panel.hidden = index !== chosen));
  }));
}

// A column sorts best first, with missing values last.
for (const heading of all("th[data-best]")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const badness = (row) => {
      const value = parseFloat(row.cells[heading.cellIndex].dataset.value);
      return Number.isNaN(value) ? Number.MAX_VALUE : { max: -value, min: value, zero: Math.abs(value) }[heading.dataset.best];
    };
    for (const body of table.tBodies) body.append(...all("tr:not(.group)", body).sort((a, b) => badness(a) - badness(b)));
    for (const other of all("[aria-sort]", table)) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", "other");
  });
}

// Pointing at a name in a legend brings out its lines and bars.
for (const name of all(".legend .name")) {
  const others = () => all(`:is(.series, .bar):not(.${name.classList[1]})`, name.closest(".card"));
  name.addEventListener("mouseenter", () => others().forEach((other) => other.classList.add("faded")));
  name.addEventListener("mouseleave", () => others().forEach((other) => other.classList.remove("faded")));
}

for (const player of all(".player")) {
  const [audio, picture, head] = ["audio", ".spectrogram", ".spectrogram i"].map((part) => player.querySelector(part));
  const follow = () => {
    head.style.left = audio.paused ? "" : `${(100 * audio.currentTime) / audio.duration}%`;
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.addEventListener("play", () => {
    for (const other of all("audio").filter((other) => other !== audio && !other.paused)) {
      if (player.parentElement.contains(other)) audio.currentTime = other.currentTime;
      other.pause();
    }
    follow();
  });
  picture.addEventListener("click", () => {
    if (!audio.paused) return audio.pause();
    audio.currentTime = 0;
    audio.play().catch((error) => error.name === "AbortError" || console.error(error));
  });
}
