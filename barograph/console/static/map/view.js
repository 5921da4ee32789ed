// The map's view, which is a `latitude`, a `longitude` and a `zoom` level, and its text in the URL.

import { centreOf, TILE_SIZE } from "./projection.js";
import { MAX_ZOOM, MIN_ZOOM } from "./weather-map.js";

const NUMBER = String.raw`(-?\d{1,3}(?:\.\d{1,20})?)`;
const VIEW_PATTERN = new RegExp(`^${NUMBER},${NUMBER},${NUMBER}$`);
// A view that is fitted to something small still shows its surroundings.
export const CLOSE_ZOOM = 9;
const PADDING = 60;

/** Reads `LATITUDE,LONGITUDE,ZOOM`. Returns null if the text is not that. */
export function parseView(text) {
  const [latitude, longitude, zoom] = text.match(VIEW_PATTERN)?.slice(1).map(Number) ?? [];
  const isValid =
    Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180 && zoom >= MIN_ZOOM && zoom <= MAX_ZOOM;
  return isValid ? { latitude, longitude, zoom: Math.round(zoom) } : null;
}

/** The coordinates have enough decimals to be exact to a pixel. */
export function formatView({ latitude, longitude, zoom }) {
  const round = (degrees) => Number(degrees.toFixed(Math.ceil(zoom * Math.log10(2))));
  return `${round(latitude)},${round(longitude)},${zoom}`;
}

/** Returns the closest view that shows a projected box in a map of that many pixels. */
export function viewOfBox(box, width, height, maxZoom = CLOSE_ZOOM) {
  const scale = Math.min(
    (width - PADDING) / (box.right - box.left),
    (height - PADDING) / (box.bottom - box.top),
  );
  const zoom = Math.floor(Math.log2(Math.max(scale, 1) / TILE_SIZE));
  return { ...centreOf(box), zoom: Math.max(MIN_ZOOM, Math.min(maxZoom, zoom)) };
}
