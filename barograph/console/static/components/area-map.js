// The map of one watched area. It names the largest towns in view, because the built-in outlines have only
// coasts and borders.

import { request } from "../api/graphql.js";
import { centreOf } from "../map/projection.js";
import { markerScene } from "../map/scene.js";
import { boxOfOutline } from "../map/shapes.js";
import { loadLeaflet } from "../map/vendor.js";
import { viewOfBox } from "../map/view.js";
import { weatherMap } from "../map/weather-map.js";
import { load, viewState } from "../store/resources.js";
import { state } from "../store/state.js";
import { h } from "../ui/dom.js";
import { whenLoaded } from "../ui/states.js";
import { DAY, delay } from "../ui/time.js";
import { METRIC } from "../ui/units.js";
import { layerNotes, mapCredit, missingFilesView, zoomButtons } from "./map-controls.js";

// A small area, such as a farm, is shown closer than the main map shows a station.
const AREA_ZOOM = 14;

const TOWNS_QUERY = `query TownsInView($box: Box!) {
  locations(within: $box, first: 25) { id name coordinates { latitude longitude } }
}`;
const NONE = [];
const NO_MEASUREMENT = {};
// Further out, the map draws no names.
const TOWNS_FROM_ZOOM = 4;
const DEBOUNCE_MS = 250;

/**
 * `model` has the `shape`, `view` and `viewKey` of weather-map.js, and may have its warning `areas`.
 * `attributes` go to the map, and `overlay` is shown on top of it.
 */
export function areaMap(model, attributes, overlay) {
  const { missingPackages, tiles } = state.setup.map;
  if (missingPackages.length > 0) return missingFilesView(missingPackages);
  const map = viewState("area map", { box: null, zoom: null });
  const listeners = {
    onviewchange: ({ detail: { box, zoom } }) => map.set({ box, zoom }),
    onlayerstatus: ({ detail }) => map.set(detail),
  };
  const scene = markerScene(townsInView(map), NONE, NO_MEASUREMENT, METRIC, null);
  return whenLoaded(load("leaflet", loadLeaflet, { refreshMs: DAY }), (L) => [
    layerNotes(map),
    h(
      "div",
      { class: "map-frame area-map" },
      weatherMap(
        { L, tiles, scene, areas: NONE, ...model },
        { role: "application", ...listeners, ...attributes },
      ),
      overlay,
      zoomButtons(map),
      mapCredit(),
    ),
  ]);
}

/** A map that is fitted to an outline, which cannot be edited. */
export function outlineMap(outline, areas = NONE) {
  const view = (width, height) => viewOfBox(boxOfOutline(outline), width, height, AREA_ZOOM);
  const label = "Map of the area. The arrow keys move it, and plus and minus zoom.";
  return areaMap({ shape: { outline }, view, viewKey: outline, areas }, { "aria-label": label });
}

/** The towns only help to find one's way, so a failure to load them is not shown. */
function townsInView({ box, zoom }) {
  if (!box || zoom < TOWNS_FROM_ZOOM) return NONE;

  async function fetchTowns(signal) {
    await delay(DEBOUNCE_MS);
    const corner = (x, y) => centreOf({ left: x, right: x, top: y, bottom: y });
    const { latitude: north, longitude: west } = corner(box.left, box.top);
    const { latitude: south, longitude: east } = corner(box.right, box.bottom);
    const { locations } = await request(TOWNS_QUERY, { box: { south, west, north, east } }, { signal });
    return locations.map(({ id, name, coordinates }) => ({
      locationId: id,
      name,
      ...coordinates,
      value: null,
    }));
  }

  return load("towns in view", fetchTowns, { refreshMs: DAY, reloadOn: JSON.stringify(box) }).data ?? NONE;
}
