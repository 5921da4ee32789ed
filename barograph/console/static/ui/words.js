// The API's codes in words.

const COUNTRIES = new Intl.DisplayNames("en", { type: "region" });
const COMPASS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];

/** PARTLY_CLOUDY is "Partly cloudy", so a value that the schema gains later reads well too. */
export function inWords(code) {
  return code[0] + code.slice(1).toLowerCase().replaceAll("_", " ");
}

export function whereabouts({ id, kind, region, country }) {
  const prefix = { AIRPORT: `Airport ${id}`, SITE: "Station site" }[kind];
  return [prefix, region, country && COUNTRIES.of(country)].filter(Boolean).join(", ");
}

export function compassPoint(degrees) {
  return COMPASS[Math.round(degrees / 45) % COMPASS.length];
}

export function stationName({ code, name }) {
  return name && name !== code ? `${name} (${code})` : code;
}

export function nameOf(user) {
  if (!user) return "Someone";
  const key = user.id.replace("user:", "");
  // The id of one who signed in through a provider is a hash, which begins with ~.
  return user.name ?? (key.startsWith("~") ? "Unnamed spotter" : key);
}
