// Turns values from the API, such as enums, country codes and user ids, into labels for display.

const COUNTRY_NAMES = new Intl.DisplayNames("en", { type: "region" });
const COMPASS_POINTS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];
export const EARTH_RADIUS_KM = 6371;

/** Turns PARTLY_CLOUDY into "Partly cloudy". It uses no lookup table, so new enum values work too. */
export function formatEnum(code) {
  return code[0] + code.slice(1).toLowerCase().replaceAll("_", " ");
}

/** A point's own name is its coordinates, so it is named after its `town` if `addNearestTowns` found one. */
export function locationTitle({ name, town }) {
  return town ? `Near ${[town.name, town.region].filter(Boolean).join(", ")}` : name;
}

export function locationSubtitle({ id, kind, name, region, country, town }) {
  if (town) return name;
  const prefix = { AIRPORT: `Airport ${id}`, SITE: "Station site", POINT: "Point" }[kind];
  return [prefix, region, country && COUNTRY_NAMES.of(country)].filter(Boolean).join(", ");
}

/** Returns the great-circle distance in km, and the compass point in which `to` lies as seen from `from`. */
export function distanceAndDirection(from, to) {
  const { sin, cos, atan2, hypot, PI } = Math;
  const [start, end, across] = [from.latitude, to.latitude, to.longitude - from.longitude].map(
    (degrees) => (degrees * PI) / 180,
  );
  const east = cos(end) * sin(across);
  const north = cos(start) * sin(end) - sin(start) * cos(end) * cos(across);
  const up = sin(start) * sin(end) + cos(start) * cos(end) * cos(across);
  return [
    EARTH_RADIUS_KM * atan2(hypot(east, north), up),
    compassPoint(360 + (atan2(east, north) * 180) / PI),
  ];
}

export function compassPoint(degrees) {
  return COMPASS_POINTS[Math.round(degrees / 45) % COMPASS_POINTS.length];
}

/** A reading's source is a station's code, or a provider's name. Only the latter contains a space. */
export function isStationCode(source) {
  return !source.includes(" ");
}

/** Sorts labels so that "Soil moisture 2" comes before "Soil moisture 10". */
export const compareLabels = new Intl.Collator("en", { numeric: true }).compare;

export function stationName({ code, name }) {
  return name && name !== code ? `${name} (${code})` : code;
}

export function displayName(user) {
  if (!user) return "Someone";
  const key = user.id.replace("user:", "");
  // The key of a user who signed in through an OpenID provider is a hash that begins with "~".
  return user.name ?? (key.startsWith("~") ? "Unnamed spotter" : key);
}
