// The location search box. It is an ARIA combobox that searches as the user types. The focus stays in the
// input while the arrow keys move through the options.

import { request } from "../api/graphql.js";
import { parseCoordinates, pointAt, rangeProblem } from "../api/points.js";
import { viewState } from "../store/resources.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { locationSubtitle } from "../ui/labels.js";
import { locationHref } from "../ui/layout.js";
import { delay, timeAgo } from "../ui/time.js";
import { currentUnits, formatDegrees } from "../ui/units.js";
import { isStale } from "./current-conditions.js";
import { myLocationButton } from "./my-location.js";

// In a search for several matches, `current` only reads what the server already has. Fields such as
// `forecast` and `alerts` would make it call a provider for every keystroke.
const SEARCH_QUERY = `query Search($text: String!) {
  locations(search: $text, first: 8) { id name kind region country current { time temperature } }
}`;
const DEBOUNCE_MS = 120;
const MAX_LENGTH = 200;
// `chosenId` is the id of the result to which the user has moved the highlight. Otherwise the first has it.
const CLOSED = { results: [], message: "", chosenId: null };

/** The header's search box, which opens the chosen location's page. The `/` key moves the focus to it. */
export function searchBox() {
  const picker = {
    id: "search",
    label: "Search places",
    onPick: (picked) => (location.hash = locationHref(picked)),
  };
  return h(
    "div",
    { class: "search", role: "search" },
    combobox(picker, myLocationButton({ isCompact: true })),
  );
}

/** A search box for a form. It calls `onPick` with the chosen location. `id` must be unique on the page. */
export function locationPicker({ id, label, placeholder, onPick }) {
  return h("div", { class: "search" }, combobox({ id, label, placeholder, onPick }));
}

function combobox({ id, label, placeholder = "Town, airport or coordinates", onPick }, button) {
  const search = viewState(id, { ...CLOSED, text: "", controller: null, pending: null });
  const { results, message } = search;
  const active = highlighted(search);
  const optionId = (result) => `${id}-option-${results.indexOf(result)}`;

  function pick(result) {
    close(search);
    search.set({ text: "" });
    onPick(result);
  }

  const input = h("input", {
    id,
    role: "combobox",
    placeholder,
    maxlength: MAX_LENGTH,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": label,
    "aria-autocomplete": "list",
    "aria-controls": `${id}-options`,
    "aria-expanded": String(results.length > 0),
    "aria-activedescendant": active && optionId(active),
    value: search.text,
    oninput: ({ target }) => startSearch(search, target.value),
    onfocus: ({ target }) => startSearch(search, target.value),
    onblur: () => close(search),
    onkeydown: (event) => onKey(event, search, pick),
  });
  const option = (result) =>
    h(
      "li",
      {
        id: optionId(result),
        role: "option",
        "aria-selected": String(result === active),
        onclick: () => pick(result),
      },
      resultLabel(result),
    );
  const popup = h(
    "div",
    // A mouse press on the list must not blur the input, or the list would close before the click arrives.
    { class: "popup", onmousedown: (event) => event.preventDefault() },
    h(
      "ul",
      { id: `${id}-options`, role: "listbox", "aria-label": "Places", hidden: results.length === 0 },
      results.map(option),
    ),
    h("p", { role: "status", class: results.length > 0 && "visually-hidden" }, message),
  );
  return [icon("search"), input, button, popup];
}

function resultLabel(result) {
  const { name, current } = result;
  return [
    h("span", {}, h("strong", {}, name), " ", h("small", {}, locationSubtitle(result))),
    current?.temperature != null &&
      h(
        "span",
        {},
        isStale(current) && h("small", {}, timeAgo(current.time), " "),
        formatDegrees(current.temperature, currentUnits()),
      ),
  ];
}

function highlighted({ results, chosenId }) {
  return results.find(({ id }) => id === chosenId) ?? results[0];
}

function close(search) {
  search.controller?.abort();
  search.set(CLOSED);
}

function startSearch(search, text) {
  // Abort the previous search, so that its late response cannot overwrite newer results.
  search.controller?.abort();
  const controller = new AbortController();
  search.set({ text, controller, chosenId: null });
  if (search.results.length === 0 && text.trim()) search.set({ message: "Searching…" });
  search.pending = findResults(text.trim(), controller.signal).then((found) => {
    if (!controller.signal.aborted) search.set({ results: [], ...found });
  });
}

async function findResults(text, signal) {
  if (!text) return { message: "" };
  const coordinates = parseCoordinates(text);
  if (coordinates) return pointResult(coordinates);
  await delay(DEBOUNCE_MS);
  try {
    // With `partial`, errors in some fields are ignored, so results still show without their temperatures.
    const { locations: results } = await request(SEARCH_QUERY, { text }, { signal, partial: true });
    return {
      results,
      message: results.length > 0 ? `${results.length} found` : `No place matches “${text}”.`,
    };
  } catch (error) {
    return { message: `The search failed. ${error.message}` };
  }
}

function pointResult(coordinates) {
  const message = rangeProblem(coordinates);
  return message ? { message } : { results: [pointAt(coordinates)], message: "1 found" };
}

async function onKey(event, search, pick) {
  const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const { results } = search;
  if (event.isComposing) return;
  if (offset) {
    event.preventDefault();
    if (results.length > 0) {
      const index = (results.indexOf(highlighted(search)) + offset + results.length) % results.length;
      search.set({ chosenId: results[index].id });
      document.getElementById(`${event.target.id}-option-${index}`)?.scrollIntoView({ block: "nearest" });
    } else if (!search.message) {
      startSearch(search, search.text);
    }
  } else if (event.key === "Escape") {
    if (!search.message) search.set({ text: "" });
    close(search);
  } else if (event.key === "Enter") {
    event.preventDefault();
    // A result that the user has moved to opens at once. Otherwise wait for the latest search, so that a fast
    // typist opens the best match for the whole text and not for its first letters.
    if (search.chosenId === null) await search.pending;
    if (search.results.length > 0) pick(highlighted(search));
  }
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type=radio]), textarea, select")) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
});
