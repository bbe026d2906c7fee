// Keyboard shortcuts. None of them changes anything in the fleet.

import { switchTheme } from "./theme.js";

export const SHORTCUTS = [
  ["1 2 3 4", "Overview, runs, reviews, approvals"],
  ["j k", "Next and previous row"],
  ["Enter", "Open it"],
  ["/", "Search"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {1 | -1} step */
function moveFocus(step) {
  const rows = all("[data-row]");
  const focused = document.activeElement;
  const at = rows.findIndex((row) => row.closest(".approval")?.contains(focused) ?? row === focused);
  rows[Math.max(0, at + step)]?.focus();
}

/** @type {Record<string, () => void>} */
const ACTIONS = {
  ...Object.fromEntries([0, 1, 2, 3].map((at) => [at + 1, () => all(".top nav a")[at]?.click()])),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  t: switchTheme,
  "/": () => all("[type=search]")[0]?.focus(),
  "?": () => all("[popovertarget=shortcuts]")[0]?.click(),
};

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const field = event.target instanceof HTMLElement && event.target.matches("input, select") && event.target;
  if (field && event.key === "Escape") {
    event.preventDefault();
    field.blur();
  }
  if (field || event.ctrlKey || event.metaKey || event.altKey || !ACTIONS[event.key]) return;
  event.preventDefault();
  ACTIONS[event.key]();
}
