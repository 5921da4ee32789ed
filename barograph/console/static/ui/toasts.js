// Toast notifications. They appear in a corner of the page, and screen readers announce them.

import { h } from "./dom.js";

const DURATION_MS = 12_000;
const MAX_TOASTS = 3;

/** Shows a toast, unless one with the same `key` is on the screen. `tone` is a CSS class that colours it. */
export function toast(content, { key, tone = "" } = {}) {
  const container = document.getElementById("toasts");
  if (key && [...container.children].some((other) => other.dataset.key === key)) return;
  const dismissButton = h(
    "button",
    { class: "plain", "aria-label": "Dismiss", onclick: () => element.remove() },
    "×",
  );
  const element = h("div", { class: `toast ${tone}`, "data-key": key }, h("div", {}, content), dismissButton);
  container.append(element);
  if (container.children.length > MAX_TOASTS) container.firstChild.remove();
  const expire = () =>
    element.matches(":hover, :focus-within") ? setTimeout(expire, DURATION_MS) : element.remove();
  setTimeout(expire, DURATION_MS);
}

export function toastError(error) {
  toast(error.message, { key: error.message, tone: "severe" });
}
