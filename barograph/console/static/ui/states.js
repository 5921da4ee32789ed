// The loading, empty and error states of data from the server.

import { state } from "../store/state.js";
import { asyncButton } from "./controls.js";
import { h } from "./dom.js";
import { badge } from "./layout.js";

export function loadingIndicator() {
  return h("div", { class: "loading", role: "status" }, h("span", { class: "visually-hidden" }, "Loading…"));
}

export function emptyMessage(...content) {
  return h("p", { class: "empty" }, content);
}

/** `error` is that of the subscription which keeps the data up to date. */
export function liveBadge(error) {
  return state.isOffline || error ? badge("Not live", "moderate") : badge("Live", "live");
}

export function errorView(error, retry, title = "This could not be loaded.") {
  return h(
    "div",
    { key: "error", class: "failed", role: "alert" },
    h("p", {}, h("strong", {}, title), " ", error.message),
    retry && asyncButton("Try again", retry),
  );
}

/**
 * Shows a resource: a loading indicator, its error, or `view(data)`. If a refresh fails, the data stays, with
 * a note unless the header already says that the server cannot be reached.
 */
export function whenLoaded({ data, error, reload }, view) {
  const hasData = data !== undefined;
  return h(
    "div",
    // The focus moves here when the focused element inside disappears.
    { class: "async-view", tabindex: -1 },
    !hasData && (error ? errorView(error, reload) : loadingIndicator()),
    hasData && error && !state.isOffline && outdatedNote(error),
    hasData && [guarded(() => view(data))],
  );
}

/** Returns `view()`. If that has a bug, it returns an error instead, so that the rest of the page works. */
export function guarded(view) {
  try {
    return view();
  } catch (error) {
    reportError(error);
    return errorView(error, null, "This could not be shown.");
  }
}

function outdatedNote({ message }) {
  return h("p", { class: "outdated", role: "status" }, `This may be out of date. ${message}`);
}
