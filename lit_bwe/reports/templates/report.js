"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// The chosen channels are kept in the address, so that a reload or a bookmark returns to them.
for (const tabs of all(".tabs")) {
  const section = tabs.parentElement;
  const buttons = all("button", tabs);
  const choose = (chosen) => {
    buttons.forEach((button) => button.setAttribute("aria-pressed", button === chosen));
    all(".panel", section).forEach((panel, index) => (panel.hidden = buttons[index] !== chosen));
  };
  for (const button of buttons) {
    if (button.textContent === new URL(location).searchParams.get(section.id)) {
      choose(button);
      tabs.scrollLeft = button.offsetLeft - 40;
    }
    button.addEventListener("click", () => {
      for (const audio of all("audio")) audio.pause();
      choose(button);
      const address = new URL(location);
      address.searchParams.set(section.id, button.textContent);
      history.replaceState(null, "", address);
    });
  }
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

// A browser leaves a heading where it is as long as any of it shows beside the table's first column.
addEventListener("focusin", ({ target }) => {
  if (target.matches("thead :focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
});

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
