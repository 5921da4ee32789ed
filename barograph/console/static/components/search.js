// The location search box. It is an ARIA combobox that searches as the user types. The focus stays in the
// input while the arrow keys move through the options.

import { request } from "../api/graphql.js";
import { parseCoordinates, pointAt } from "../api/points.js";
import { h, setChildren } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { locationSubtitle } from "../ui/labels.js";
import { locationHref } from "../ui/layout.js";
import { delay } from "../ui/time.js";
import { formatDegrees } from "../ui/units.js";
import { myLocationButton } from "./my-location.js";

// In a search for several matches, `current` only reads what the server already has. Fields such as
// `forecast` and `alerts` would make it call a provider for every keystroke.
const SEARCH_QUERY = `query Search($text: String!, $units: Units!) {
  locations(search: $text, first: 8) { id name kind region country current(units: $units) { temperature } }
}`;
const DEBOUNCE_MS = 120;
const MAX_LENGTH = 200;

export function searchBox({ units, signal }) {
  const input = h("input", {
    id: "search",
    role: "combobox",
    placeholder: "Town, airport or coordinates",
    maxlength: MAX_LENGTH,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": "Search places",
    "aria-autocomplete": "list",
    "aria-controls": "search-options",
    "aria-expanded": "false",
  });
  const list = h("ul", { id: "search-options", role: "listbox", "aria-label": "Places" });
  const status = h("p", { role: "status" });
  // A mouse press on the list must not blur the input, or the list would close before the click arrives.
  const popup = h("div", { class: "popup", onmousedown: (event) => event.preventDefault() }, list, status);
  let results = [];
  let activeIndex = 0;
  let searchController = new AbortController();
  let pendingSearch = Promise.resolve();

  function showResults(newResults, message = "") {
    results = newResults;
    setChildren(
      list,
      results.map((location, index) => resultOption(location, index, () => openLocation(location))),
    );
    status.textContent = message;
    status.className = results.length > 0 ? "visually-hidden" : "";
    input.ariaExpanded = String(results.length > 0);
    activate(0);
  }

  function activate(position) {
    activeIndex = position;
    [...list.children].forEach((item, index) => (item.ariaSelected = String(index === position)));
    list.children[position]?.scrollIntoView({ block: "nearest" });
    if (list.children[position]) input.setAttribute("aria-activedescendant", list.children[position].id);
    else input.removeAttribute("aria-activedescendant");
  }

  function close() {
    searchController.abort();
    showResults([]);
  }

  function openLocation(location) {
    input.value = "";
    close();
    window.location.hash = locationHref(location);
  }

  function offerPoint(coordinates) {
    if (Math.abs(coordinates.latitude) > 90)
      showResults([], "The latitude comes first, and is from −90 to 90.");
    else if (Math.abs(coordinates.longitude) > 180) showResults([], "A longitude is from −180 to 180.");
    else showResults([pointAt(coordinates)], "1 found");
  }

  async function runSearch() {
    const text = input.value.trim();
    if (!text) return close();
    // Abort the previous search, so that its late response cannot overwrite newer results.
    searchController.abort();
    const coordinates = parseCoordinates(text);
    if (coordinates) return offerPoint(coordinates);
    // With `partial`, errors in some fields are ignored, so results still show without their temperatures.
    const options = { signal: (searchController = new AbortController()).signal, partial: true };
    if (results.length === 0) showResults([], "Searching…");
    await delay(DEBOUNCE_MS);
    try {
      const { locations } = await request(SEARCH_QUERY, { text, units: units.name }, options);
      showResults(
        locations,
        locations.length > 0 ? `${locations.length} found` : `No place matches “${text}”.`,
      );
    } catch (error) {
      if (!options.signal.aborted) showResults([], `The search failed. ${error.message}`);
    }
  }

  async function onKey(event) {
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (offset) {
      event.preventDefault();
      if (results.length > 0) activate((activeIndex + offset + results.length) % results.length);
      else pendingSearch = runSearch();
    } else if (event.key === "Escape") {
      if (!status.textContent) input.value = "";
      close();
    } else if (event.key === "Enter") {
      // Wait for the latest search, so that a fast typist opens the best match for the whole text and not for
      // its first letters.
      await pendingSearch;
      if (results[activeIndex]) openLocation(results[activeIndex]);
    }
  }

  function onSlash(event) {
    if (event.key !== "/" || event.target.matches("input:not([type=radio]), textarea, select")) return;
    event.preventDefault();
    input.focus();
  }

  input.oninput = input.onfocus = () => (pendingSearch = runSearch());
  input.onblur = close;
  input.onkeydown = onKey;
  addEventListener("keydown", onSlash, { signal });
  const myLocation = myLocationButton({ isCompact: true });
  return h("div", { class: "search", role: "search" }, icon("search"), input, myLocation, popup);
}

function resultOption(location, index, onclick) {
  return h(
    "li",
    { id: `search-option-${index}`, role: "option", onclick },
    h("span", {}, h("strong", {}, location.name), " ", h("small", {}, locationSubtitle(location))),
    location.current && h("span", {}, formatDegrees(location.current.temperature)),
  );
}
