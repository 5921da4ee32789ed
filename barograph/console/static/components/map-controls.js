// What surrounds every map: its zoom buttons, its credit, and notes on what could not be loaded.

import { MAX_ZOOM, MIN_ZOOM } from "../map/weather-map.js";
import { state } from "../store/state.js";
import { h } from "../ui/dom.js";
import { card, command } from "../ui/layout.js";

export function mapElement() {
  return document.querySelector("weather-map");
}

export function zoomButtons({ zoom }) {
  const button = (label, text, levels, limit) => {
    const onclick = () => mapElement().zoomBy(levels);
    return h(
      "button",
      { type: "button", "aria-label": label, "aria-disabled": zoom === limit && "true", onclick },
      text,
    );
  };
  return h(
    "div",
    { class: "map-zoom" },
    button("Zoom in", "+", 1, MAX_ZOOM),
    button("Zoom out", "−", -1, MIN_ZOOM),
  );
}

/** A tile provider's credit is plain text. If it ends with a URL in brackets, it links to that. */
export function mapCredit() {
  const { tiles, attribution } = state.setup.map;
  const [, text, url] = attribution?.match(/^(.+?)\s*\((https?:\/\/[^\s)]+)\)$/) ?? [];
  const provider = url ? h("a", { href: url, rel: "noreferrer" }, text) : attribution;
  return h(
    "small",
    { class: "map-credit" },
    tiles && provider && [provider, " · "],
    "Natural Earth · GeoNames · Leaflet",
  );
}

export function missingFilesView(packages) {
  return card(
    "The map is not installed",
    h(
      "div",
      { class: "help" },
      h(
        "p",
        {},
        `These npm packages could not be downloaded when Barograph was installed: ${packages.join(", ")}. `,
        "Everything else works without them.",
      ),
      h("p", {}, "Install Barograph again where the npm registry can be reached. In a checkout, run:"),
      command("python3", "scripts/npm_packages.py"),
    ),
  );
}

/** The argument has the details of the map's `layerstatus` events. */
export function layerNotes({ tilesFailed, outlinesFailed }) {
  return [
    tilesFailed && mapNote("Some of the map's tiles could not be loaded. Outlines are shown in their place."),
    outlinesFailed && mapNote("The outlines of countries could not be loaded."),
  ];
}

export function mapNote(text) {
  return h("p", { class: "notice moderate", role: "status" }, text);
}
