// The interactive map. Leaflet moves it by mouse, touch and keyboard, and the layers draw it.

import { h } from "../ui/dom.js";
import { outlineLayer, tileLayer } from "./background.js";
import { MAX_LATITUDE, projectX, projectY, worldSize } from "./projection.js";
import { shapeLayer } from "./shape-layer.js";
import { weatherLayer } from "./weather-layer.js";

export const MIN_ZOOM = 1;
export const MAX_ZOOM = 18;
// The colours that the layers draw with. styles/map.css defines each as `--map-NAME`.
const COLOURS = ["land", "outline", "country", "rim", "text", "muted", "minor", "moderate", "severe"];

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/**
 * `model` has Leaflet as `L`, the URL template of the `tiles`, the `scene` and `areas` of scene.js, and
 * `view(width, height)`, which returns the `latitude`, `longitude` and `zoom` to show. The map goes there
 * whenever `viewKey` changes. It may have a `shape` for shape-layer.js. `attributes` may listen to these
 * events, which have a `detail`:
 *
 * - `viewchange` has the new view, its projected `box`, and whether it `isRequested` by the model.
 * - `pick` has the `markers` and `areas` that were clicked, and the `position` as `[longitude, latitude]`.
 * - `handlemove` has the `index` and `position` of a handle of the shape, and whether its drag `isStarting`.
 * - `layerstatus` has `outlinesFailed` or `tilesFailed`.
 */
export function weatherMap(model, attributes) {
  return h("weather-map", { ...attributes, model });
}

class WeatherMap extends HTMLElement {
  #model = null;
  #map = null;
  #layers = null;
  #theme = null;
  #viewKey = null;
  #isFollowingModel = false;
  #connection = null;

  set model(model) {
    this.#model = model;
    if (this.#map) this.#update();
  }

  zoomBy(levels) {
    this.#map.setZoom(this.#map.getZoom() + levels);
  }

  /** Returns the position in the middle of the map. */
  centre() {
    const { lng, lat } = this.#map.getCenter();
    return [lng, lat];
  }

  connectedCallback() {
    const { L, tiles, shape } = this.#model;
    const { signal } = (this.#connection = new AbortController());
    const isAnimated = !matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.#theme = this.#readTheme();
    this.#map = L.map(this, {
      minZoom: MIN_ZOOM,
      maxZoom: MAX_ZOOM,
      // The world repeats, so only the latitude is limited.
      maxBounds: [
        [-MAX_LATITUDE, -1e6],
        [MAX_LATITUDE, 1e6],
      ],
      maxBoundsViscosity: 1,
      zoomAnimation: isAnimated,
      inertia: isAnimated,
      fadeAnimation: false,
      // Two quick clicks add two corners to a shape, and the arrow keys need short steps to place one.
      ...(shape?.handles && { doubleClickZoom: false, keyboardPanDelta: 24 }),
      // Leaflet's controls are built with innerHTML, so the page has its own.
      zoomControl: false,
      attributionControl: false,
    });
    // Enter marks the centre, so an arrow key must have moved it all the way before the next key is pressed.
    if (shape?.handles)
      this.#map.panBy = (offset) => L.Map.prototype.panBy.call(this.#map, offset, { animate: false });
    const onStatus = (outlinesFailed) => this.#emit("layerstatus", { outlinesFailed });
    const outlines = outlineLayer(L, { theme: () => this.#theme, signal, onStatus });
    this.#layers = { outlines, weather: weatherLayer(L).addTo(this.#map) };
    if (shape) this.#layers.shape = shapeLayer(L, this.#map, (move) => this.#emit("handlemove", move));
    (tiles ? this.#tileLayer() : outlines).addTo(this.#map);
    this.#map.on({
      moveend: () => this.#reportView(),
      click: ({ latlng }) =>
        this.#emit("pick", { ...this.#find(latlng), position: [latlng.lng, latlng.lat] }),
      mousemove: ({ latlng, originalEvent }) => originalEvent.buttons || this.#hover(this.#find(latlng)),
    });
    darkScheme.addEventListener("change", () => this.#changeTheme(), { signal });
    this.#viewKey = null;
    this.#update();
  }

  disconnectedCallback() {
    this.#connection.abort();
    // Leaflet would go on to finish a zoom's animation, and fail because the map is gone.
    this.#map._animatingZoom = false;
    // After a resize, it reports a move late, even if it has been removed by then.
    this.#map.off("moveend").remove();
    this.#map = null;
  }

  /** The outlines are drawn only if they are needed to fill gaps between the tiles. */
  #tileLayer() {
    return tileLayer(this.#model.L, this.#model.tiles, (tilesFailed) => {
      if (tilesFailed) this.#map?.addLayer(this.#layers.outlines);
      this.#emit("layerstatus", { tilesFailed });
    });
  }

  #update() {
    const { scene, areas, shape, viewKey } = this.#model;
    this.#layers.weather.show({ scene, areas, theme: this.#theme });
    if (viewKey !== this.#viewKey) this.#followModel();
    this.#layers.shape?.show(shape);
  }

  #followModel() {
    const { view, viewKey } = this.#model;
    this.#viewKey = viewKey;
    const { latitude, longitude, zoom } = view(this.clientWidth, this.clientHeight);
    this.#isFollowingModel = true;
    this.#map.setView([latitude, longitude], zoom, { animate: false });
    this.#isFollowingModel = false;
  }

  #reportView() {
    const { lat: latitude, lng: longitude } = this.#map.getCenter().wrap();
    const [zoom, { min, max }] = [this.#map.getZoom(), this.#map.getPixelBounds()];
    const [left, top, right, bottom] = [min.x, min.y, max.x, max.y].map((pixel) => pixel / worldSize(zoom));
    const box = { left, top, right, bottom };
    this.#emit("viewchange", { latitude, longitude, zoom, box, isRequested: this.#isFollowingModel });
  }

  #find({ lat, lng }) {
    return this.#layers.weather.find({ x: projectX(lng), y: projectY(lat) }, Math.round(this.#map.getZoom()));
  }

  #hover({ markers: [marker], areas: [area] }) {
    this.title = marker?.name ?? area?.event ?? "";
    this.style.cursor = marker ? "pointer" : "";
  }

  #emit(type, detail) {
    if (this.isConnected) this.dispatchEvent(new CustomEvent(type, { detail }));
  }

  #changeTheme() {
    this.#theme = this.#readTheme();
    this.#layers.outlines.repaint();
    this.#update();
  }

  /** A canvas cannot use `light-dark()`, so each colour is resolved through a property of this element. */
  #readTheme() {
    const theme = { font: getComputedStyle(document.body).fontFamily };
    for (const name of COLOURS) {
      this.style.color = `var(--map-${name})`;
      theme[name] = getComputedStyle(this).color;
    }
    this.style.color = "";
    return theme;
  }
}

customElements.define("weather-map", WeatherMap);
