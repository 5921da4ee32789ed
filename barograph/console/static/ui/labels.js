// Turns values from the API, such as enums, country codes and user ids, into labels for display.

const COUNTRY_NAMES = new Intl.DisplayNames("en", { type: "region" });
const COMPASS_POINTS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];

/** Turns PARTLY_CLOUDY into "Partly cloudy". It uses no lookup table, so new enum values work too. */
export function formatEnum(code) {
  return code[0] + code.slice(1).toLowerCase().replaceAll("_", " ");
}

export function locationSubtitle({ id, kind, region, country }) {
  const prefix = { AIRPORT: `Airport ${id}`, SITE: "Station site" }[kind];
  return [prefix, region, country && COUNTRY_NAMES.of(country)].filter(Boolean).join(", ");
}

export function compassPoint(degrees) {
  return COMPASS_POINTS[Math.round(degrees / 45) % COMPASS_POINTS.length];
}

export function stationName({ code, name }) {
  return name && name !== code ? `${name} (${code})` : code;
}

export function displayName(user) {
  if (!user) return "Someone";
  const key = user.id.replace("user:", "");
  // The key of a user who signed in through an OpenID provider is a hash that begins with "~".
  return user.name ?? (key.startsWith("~") ? "Unnamed spotter" : key);
}
