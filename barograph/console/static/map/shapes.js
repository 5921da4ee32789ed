// The outline of a watched area. A position is `[longitude, latitude]`, and an outline is a list of polygons,
// each a list of closed rings, as in a GeoJSON MultiPolygon.

import { EARTH_RADIUS_KM } from "../ui/labels.js";
import { boxAround, projectPolygon } from "./projection.js";

const CIRCLE_STEPS = 90;
const MAX_NESTING = 8;
const RADIANS = Math.PI / 180;

/** Returns the position that is `km` from `start` along a great circle. `bearing` is in degrees from north. */
export function destination([longitude, latitude], km, bearing) {
  const { sin, cos, asin, atan2 } = Math;
  const [start, angle, direction] = [latitude * RADIANS, km / EARTH_RADIUS_KM, bearing * RADIANS];
  const end = asin(sin(start) * cos(angle) + cos(start) * sin(angle) * cos(direction));
  const across = atan2(sin(direction) * sin(angle) * cos(start), cos(angle) - sin(start) * sin(end));
  return [longitude + across / RADIANS, end / RADIANS];
}

export function circleOutline(centre, km) {
  const step = (_, index) => destination(centre, km, (360 * index) / CIRCLE_STEPS);
  return [[Array.from({ length: CIRCLE_STEPS + 1 }, step)]];
}

/** Returns the longitude that names the same meridian and is nearest to `near`. */
export function longitudeNear(longitude, near = 0) {
  return longitude - 360 * Math.round((longitude - near) / 360);
}

/** Returns the outline of all polygons in a GeoJSON text, or throws an error that says why there is none. */
export function readGeoJson(text) {
  let parsed;
  try {
    parsed = JSON.parse(text);
  } catch {
    throw new Error("This is not valid JSON. A shapefile or a KML file must be converted to GeoJSON first.");
  }
  const polygons = polygonsOf(parsed, 0);
  if (polygons.length === 0) throw new Error("This GeoJSON has no Polygon or MultiPolygon.");
  const isListOf = (isItem) => (list) => Array.isArray(list) && list.length > 0 && list.every(isItem);
  const isPosition = (position) =>
    isListOf(Number.isFinite)(position) && Math.abs(position[0]) <= 360 && Math.abs(position[1]) <= 90;
  if (!polygons.every(isListOf(isListOf(isPosition))))
    throw new Error("Each position must be a longitude and then a latitude, in degrees (WGS 84).");
  return polygons.map((rings) => rings.map((ring) => continuous(ring, rings[0][0][0])));
}

function polygonsOf(object, depth) {
  if (object?.type === "Polygon") return [object.coordinates];
  if (object?.type === "MultiPolygon") return [object.coordinates].flat();
  const parts = object && depth < MAX_NESTING && (object.features ?? object.geometries ?? object.geometry);
  return parts ? [parts].flat().flatMap((part) => polygonsOf(part, depth + 1)) : [];
}

/** Removes the jumps of 360° from a ring that crosses the antimeridian. */
function continuous(ring, start) {
  let previous = start;
  return ring.map(([longitude, latitude]) => [(previous = longitudeNear(longitude, previous)), latitude]);
}

/** Returns the projected box around an outline. */
export function boxOfOutline(outline) {
  return boxAround(outline.map(projectPolygon));
}
