// Points: the locations that are any spot on earth, with ids such as `geo:44.43,-110.59`.

import { request } from "./graphql.js";

const NEAR_KM = 50;
// The search also returns airports and stations' sites, so it asks for enough results to include a town.
const CANDIDATES = 10;
const BATCH_SIZE = 10;
const DEGREES = String.raw`([+-]?\d{1,3}(?:\.\d*)?)\s*°?`;
const COORDINATES = new RegExp(
  String.raw`^(?:geo:)?${DEGREES}(?:\s*([NS]))?(?:\s*[,;]\s*|\s+)${DEGREES}(?:\s*([EW]))?$`,
  "i",
);

const townsByPoint = new Map();

/**
 * Returns the nearest point. The coordinates are rounded to 0.01° here, as the server would round them, so
 * that a user's exact position never leaves the browser.
 */
export function pointAt(coordinates) {
  const [latitude, longitude] = [coordinates.latitude, coordinates.longitude].map((degrees) =>
    Number(degrees.toFixed(2)),
  );
  const label = (degrees, positive, negative) =>
    `${Math.abs(degrees).toFixed(2)}° ${degrees < 0 ? negative : positive}`;
  return {
    id: `geo:${latitude.toFixed(2)},${longitude.toFixed(2)}`,
    kind: "POINT",
    name: `${label(latitude, "N", "S")}, ${label(longitude, "E", "W")}`,
  };
}

/** Reads text such as "44.43, -110.59" or "44.43° N 110.59° W", or returns null. It checks no range. */
export function parseCoordinates(text) {
  const [match, latitude, northOrSouth, longitude, eastOrWest] =
    text.replaceAll("−", "-").match(COORDINATES) ?? [];
  const signed = (degrees, hemisphere = "") =>
    /[SW]/i.test(hemisphere) ? -Math.abs(degrees) : Number(degrees);
  return match
    ? { latitude: signed(latitude, northOrSouth), longitude: signed(longitude, eastOrWest) }
    : null;
}

/** Says which coordinate is out of range, or returns null. */
export function rangeProblem({ latitude, longitude }) {
  if (Math.abs(latitude) > 90) return "The latitude comes first, and is from −90 to 90.";
  return Math.abs(longitude) > 180 ? "A longitude is from −180 to 180." : null;
}

/**
 * Gives each point among the locations a `town`: the nearest one within 50 km, if there is one. The town only
 * makes a point's name friendlier, so a failure to find it is ignored.
 */
export async function addNearestTowns(locations, signal) {
  const points = locations.filter((location) => location?.kind === "POINT");
  const unknown = points.filter(({ id }) => !townsByPoint.get(id));
  for (let start = 0; start < unknown.length; start += BATCH_SIZE) {
    const batch = unknown.slice(start, start + BATCH_SIZE);
    const search = (_, index) => `p${index}: locations(near: $p${index}, first: ${CANDIDATES}) { ...Town }`;
    const query = `query NearestTowns(${batch.map((_, index) => `$p${index}: Near!`).join(", ")}) {
      ${batch.map(search).join("\n")}
    }
    fragment Town on Location { id name kind region country coordinates { latitude longitude } }`;
    const variables = Object.fromEntries(
      batch.map(({ coordinates }, index) => [`p${index}`, { ...coordinates, radiusKm: NEAR_KM }]),
    );
    const nearby = await request(query, variables, { signal }).catch(() => ({}));
    const isTown = ({ kind }) => kind === "PLACE";
    batch.forEach(({ id }, index) => townsByPoint.set(id, nearby[`p${index}`]?.find(isTown)));
  }
  for (const point of points) point.town = townsByPoint.get(point.id);
}
