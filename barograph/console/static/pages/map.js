// The map of stations, places and warning areas: `#/map?at=LATITUDE,LONGITUDE,ZOOM&measurement=NAME`.

import { alertsErrorView } from "../components/alerts.js";
import {
  layerNotes,
  mapCredit,
  mapElement,
  mapNote,
  missingFilesView,
  zoomButtons,
} from "../components/map-controls.js";
import { mapLegend } from "../components/map-legend.js";
import { areaItem, areaList, markerList, markerRow } from "../components/map-lists.js";
import { boxAround } from "../map/projection.js";
import { areaScene, markerScene } from "../map/scene.js";
import { loadLeaflet } from "../map/vendor.js";
import { CLOSE_ZOOM, formatView, parseView, viewOfBox } from "../map/view.js";
import { MAX_ZOOM, MIN_ZOOM, weatherMap } from "../map/weather-map.js";
import { mapMarkers, warningAreas } from "../store/map.js";
import { load, viewState } from "../store/resources.js";
import { href, route, setParameters } from "../store/route.js";
import { state } from "../store/state.js";
import { selectMenu } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { card, columns, page } from "../ui/layout.js";
import { emptyMessage, errorView, loadingIndicator, whenLoaded } from "../ui/states.js";
import { DAY, MINUTE } from "../ui/time.js";
import { currentUnits, formatNumber } from "../ui/units.js";

const NONE = [];
const WHOLE_WORLD = { left: 0.05, top: 0.27, right: 0.95, bottom: 0.63 };
const NOT_LOADED = "This list could not be loaded.";
const MAX_PICKED = 5;
// Browsers limit how often a page may change its URL.
const URL_DELAY_MS = 300;

export function mapPage() {
  const { missingPackages, measurements } = state.setup.map;
  if (missingPackages.length > 0) return page("Map", "", missingFilesView(missingPackages));
  const { parameters } = route();
  const [name, at] = ["measurement", "at"].map((key) => parameters.get(key) || null);
  const measurement = measurements.find((kind) => kind.name === name) ?? measurements[0];
  const library = load("leaflet", loadLeaflet, { refreshMs: DAY });
  const data = mapData(measurement);
  return page(
    "Map",
    "The weather now at every station, and at the places whose weather this server has.",
    name &&
      name !== measurement.name &&
      mapNote("The map has no such measurement, so it shows the temperature."),
    at &&
      !parseView(at) &&
      mapNote(`The address needs a latitude, a longitude and a zoom level from ${MIN_ZOOM} to ${MAX_ZOOM}.`),
    whenLoaded(library, (L) => mapWithLists(L, measurement, data, at)),
  );
}

function mapData(measurement) {
  const [stations, places] = ["STATION", "PLACE"].map((kind) => mapMarkers(kind, measurement.name));
  const warnings = warningAreas();
  const failed = [stations, places].find(({ error }) => error);
  const now = failed ? Date.now() - (Date.now() % MINUTE) : null;
  // Showing one list before the other would change the colour scale twice.
  const isLoading = [stations, places].some(({ data, error }) => !data && !error);
  const [stationNodes, placeNodes] = [stations, places].map(
    ({ data }) => (!isLoading && data?.nodes) || NONE,
  );
  const scene = markerScene(stationNodes, placeNodes, measurement, currentUnits(), now);
  return { scene, areas: areaScene(warnings.data?.nodes ?? NONE), warnings, failed, isLoading };
}

function mapWithLists(L, measurement, data, at) {
  const { scene, areas, warnings, failed, isLoading } = data;
  // `box` is what the map shows, and `picked` has the ids of the markers and areas that the user has chosen.
  const map = viewState("map", { box: null, zoom: null, picked: NONE, urlTimer: null });
  const showMarker = (marker) => show(map, marker, { ...marker, zoom: Math.max(map.zoom, CLOSE_ZOOM) });
  const showArea = (area) =>
    show(map, area, viewOfBox(area.box, mapElement().clientWidth, mapElement().clientHeight));
  const markerContent = () => {
    if (isLoading || !map.box) return loadingIndicator();
    if (scene.markers.length > 0) return markerList(scene, map.box, showMarker);
    return failed ? emptyMessage(NOT_LOADED) : nothingToShow();
  };
  const areaContent = () => {
    if (warnings.error && areas.length === 0) return emptyMessage(NOT_LOADED);
    return warnings.data && map.box ? areaList(areas, map.box, showArea) : loadingIndicator();
  };
  return h(
    "div",
    { class: "stack" },
    failed && errorView(failed.error, failed.reload, "Stations and places may be missing or out of date."),
    warnings.error && alertsErrorView(warnings.error),
    layerNotes(map),
    h(
      "section",
      { class: "card map-card", "aria-label": "Map" },
      h(
        "div",
        { class: "map-frame", onkeydown: ({ key }) => key === "Escape" && closePicked(map) },
        measurementMenu(measurement),
        mapCanvas(L, map, data, at),
        zoomButtons(map),
        pickedPanel(map, data),
        mapCredit(),
      ),
      mapLegend(measurement, scene),
    ),
    columns(card("Stations and places in view", markerContent()), card("Warnings in view", areaContent())),
  );
}

function mapCanvas(L, map, { scene, areas, warnings, isLoading }, at) {
  // The map follows the URL, except when the URL is only following the map.
  if (at !== map.at) {
    clearTimeout(map.urlTimer);
    Object.assign(map, { at, viewKey: {} });
  }
  // Without a position, it is fitted to the first data, unless the user has moved it by then.
  if (!map.isFitted && !isLoading && (warnings.data || warnings.error))
    Object.assign(map, { isFitted: true, viewKey: at ? map.viewKey : {} });

  function view(width, height) {
    const points = scene.markers.map(({ x, y }) => ({ left: x, top: y, right: x, bottom: y }));
    const boxes = points.length > 0 ? points : areas.map(({ box }) => box);
    const around = boxes.length > 0 ? boxAround(boxes) : WHOLE_WORLD;
    // Data from all round the world is shown with Greenwich in the middle.
    const isGlobal = around.right - around.left > 0.6;
    return viewOfBox(isGlobal ? WHOLE_WORLD : around, width, height);
  }

  function onviewchange({ detail, target }) {
    map.set({ box: detail.box, zoom: detail.zoom, isFitted: map.isFitted || !detail.isRequested });
    if (detail.isRequested) return;
    clearTimeout(map.urlTimer);
    map.urlTimer = setTimeout(() => {
      if (!target.isConnected || route().name !== "map") return;
      map.at = formatView(detail);
      setParameters({ at: map.at }, { replace: true });
    }, URL_DELAY_MS);
  }

  const requested = at && parseView(at);
  return weatherMap(
    {
      L,
      tiles: state.setup.map.tiles,
      scene,
      areas,
      viewKey: map.viewKey,
      view: requested ? () => requested : view,
    },
    {
      role: "application",
      "aria-label":
        "Map. The arrow keys move it, and plus and minus zoom. The lists below have what it shows.",
      onviewchange,
      onpick: ({ detail }) => map.set({ picked: [...detail.markers, ...detail.areas].map(({ id }) => id) }),
      onlayerstatus: ({ detail }) => map.set(detail),
    },
  );
}

function show(map, { id }, view) {
  map.set({ picked: [id], viewKey: {} });
  setParameters({ at: formatView(view) });
  mapElement().focus({ preventScroll: true });
  mapElement().scrollIntoView({ block: "nearest" });
}

function closePicked(map) {
  map.set({ picked: NONE });
  mapElement().focus({ preventScroll: true });
}

function measurementMenu({ name }) {
  return selectMenu({
    class: "map-measurement",
    "aria-label": "Measurement",
    options: state.setup.map.measurements.map((kind) => [kind.name, kind.label]),
    selected: name,
    onChange: (measurement) => setParameters({ measurement }),
  });
}

function pickedPanel(map, { scene, areas }) {
  if (map.picked.length === 0) return null;
  const ranks = new Map(map.picked.map((id, rank) => [id, rank]));
  const picked = (items) =>
    items.filter(({ id }) => ranks.has(id)).sort((a, b) => ranks.get(a.id) - ranks.get(b.id));
  const [markers, warnings] = [picked(scene.markers), picked(areas)];
  if (markers.length + warnings.length === 0) return null;
  const others = markers.length - MAX_PICKED;
  return h(
    "section",
    { class: "map-picked", "aria-label": "Selected" },
    h(
      "ul",
      { class: "map-rows" },
      markers.slice(0, MAX_PICKED).map((marker) => markerRow(marker, scene.unit)),
    ),
    others > 0 && h("small", {}, `${formatNumber(others)} more are here. The list below has them all.`),
    warnings.map((area) => areaItem(area)),
    h("button", { type: "button", onclick: () => closePicked(map) }, "Close"),
  );
}

function nothingToShow() {
  return emptyMessage(
    "This server has no stations, and no weather for any place yet. ",
    h("a", { href: href("start") }, "Get started"),
  );
}
