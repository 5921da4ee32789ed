// Renders the toasts. Their container is a log, so screen readers announce each new one.

import { dismissToast, shownToasts } from "../store/toasts.js";
import { h } from "../ui/dom.js";

export function toastList() {
  return shownToasts().map(({ key, content, tone }) =>
    h(
      "div",
      { key, class: `toast ${tone}` },
      h("div", {}, typeof content === "function" ? content() : content),
      h("button", { class: "plain", "aria-label": "Dismiss", onclick: () => dismissToast(key) }, "×"),
    ),
  );
}
