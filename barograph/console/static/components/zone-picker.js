// Finds the zones of official warnings by name, and lists those that the user has chosen.

import { query } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { h } from "../ui/dom.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { textField } from "./setup-fields.js";

const ZONES_QUERY = `query WarningZones($search: String!, $first: Int!) {
  warningZones(search: $search, first: $first) { code name source }
}`;
const MAX_LISTED = 20;
const MIN_SEARCH_LENGTH = 2;
const DEBOUNCE_MS = 200;

/** `onChange` is called with the list that replaces `chosen`. */
export function zonePicker(chosen, onChange) {
  const search = viewState("zone search", { text: "" });
  const text = search.text.trim();
  const without = ({ code }) => chosen.filter((zone) => zone.code !== code);

  function option(zone) {
    const checked = chosen.some(({ code }) => code === zone.code);
    const onchange = () => onChange(checked ? without(zone) : [...chosen, zone]);
    return h(
      "li",
      { key: zone.code },
      h("label", {}, h("input", { type: "checkbox", checked, onchange }), zoneLabel(zone)),
    );
  }

  function results({ warningZones: zones }) {
    if (zones.length === 0)
      return emptyMessage(
        `No zone matches “${text}”. This server knows a zone only after a warning or a feed has named it.`,
      );
    return [
      h("ul", { class: "zones", "aria-label": "Zones found" }, zones.map(option)),
      zones.length === MAX_LISTED && h("small", {}, "There may be more. Type more of the name."),
    ];
  }

  const chip = (zone) => {
    const name = zone.name ?? zone.code;
    const attributes = {
      type: "button",
      class: "plain",
      "aria-label": `Remove ${name}`,
      onclick: () => onChange(without(zone)),
    };
    return h("li", { key: zone.code }, h("bdi", {}, name), h("button", attributes, "×"));
  };
  return [
    textField({
      id: "area-zone",
      label: "Find a zone",
      hint: "A county, district or sea area, by its name or code. Many warnings in Europe name only a zone.",
      type: "search",
      maxlength: 100,
      value: search.text,
      onInput: (typed) => search.set({ text: typed }),
      // Enter would send the form before the user has chosen a zone.
      onkeydown: (event) => event.key === "Enter" && event.preventDefault(),
    }),
    text.length >= MIN_SEARCH_LENGTH &&
      whenLoaded(query(ZONES_QUERY, { search: text, first: MAX_LISTED }, { delayMs: DEBOUNCE_MS }), results),
    chosen.length > 0 && h("ul", { class: "chips", "aria-label": "Chosen zones" }, chosen.map(chip)),
  ];
}

export function zoneLabel({ code, name, source }) {
  return h(
    "span",
    {},
    h("bdi", {}, name ?? code),
    " ",
    h("small", {}, [name && code, source].filter(Boolean).join(" · ")),
  );
}
