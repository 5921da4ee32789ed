// The loading, empty and error states of data from the server, and `asyncView`, which loads data and renders
// it.

import { h, setChildren } from "./dom.js";
import { delay } from "./time.js";

export function loadingIndicator() {
  return h("div", { class: "loading", role: "status" }, h("span", { class: "visually-hidden" }, "Loading…"));
}

export function emptyMessage(...content) {
  return h("p", { class: "empty" }, content);
}

export function errorView(error, retry, title = "This could not be loaded.") {
  return h(
    "div",
    { class: "failed", role: "alert" },
    h("p", {}, h("strong", {}, title), " ", error.message),
    retry && h("button", { onclick: retry }, "Try again"),
  );
}

/**
 * Creates an element that shows a loading indicator, and then `render(await load(), renderSignal)` or an
 * error. `renderSignal` aborts when the rendered content is replaced, or when `signal` aborts.
 *
 * The element loads again when its `reload()` method is called, and every `refreshMs` if that is set. That
 * may be a function that returns the next pause. A periodic refresh is skipped while the tab is hidden, or if
 * it would take away the keyboard focus.
 */
export function asyncView({ signal, load, render, refreshMs }) {
  const element = h("div", { class: "async-view", tabindex: -1 }, loadingIndicator());
  let latestAttempt = 0;
  let renderController = new AbortController();

  function show(createContent) {
    const hadFocus = element.contains(document.activeElement);
    renderController.abort();
    renderController = new AbortController();
    setChildren(element, createContent(AbortSignal.any([signal, renderController.signal])));
    if (hadFocus) element.focus({ preventScroll: true });
  }

  element.reload = async () => {
    const attempt = ++latestAttempt;
    const isCurrent = () => attempt === latestAttempt && !signal.aborted;
    try {
      const data = await load();
      if (isCurrent()) show((renderSignal) => render(data, renderSignal));
    } catch (error) {
      if (isCurrent()) show(() => errorView(error, retry));
    }
  };

  function retry() {
    show(loadingIndicator);
    element.reload();
  }

  async function loadAndPoll() {
    await element.reload();
    while (refreshMs && !signal.aborted) {
      await delay(typeof refreshMs === "function" ? refreshMs() : refreshMs);
      const hasKeyboardFocus = element.querySelector(":focus-visible");
      if (!signal.aborted && !document.hidden && !hasKeyboardFocus) await element.reload();
    }
  }

  loadAndPoll();
  return element;
}
