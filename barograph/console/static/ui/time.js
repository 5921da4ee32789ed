// Date and time helpers. Times are displayed in the time zone of the location that they belong to, not the
// browser's. A time is in milliseconds since the Unix epoch; `formatTime` and `timeAgo` also accept the API's
// ISO 8601 strings.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const TIME_FORMAT = { hour: "numeric", minute: "2-digit" };
export const WEEKDAY_TIME_FORMAT = { weekday: "short", ...TIME_FORMAT };
export const DATE_FORMAT = { day: "numeric", month: "short", year: "numeric" };
// The units in which an age is given, each with its length and the age from which it is used.
const AGE_UNITS = [
  ["year", 365.25 * DAY, 730.5 * DAY],
  ["month", 30.4375 * DAY, 61 * DAY],
  ["day", DAY, DAY],
  ["hour", HOUR, HOUR],
  ["minute", MINUTE, MINUTE],
];

const ageFormat = new Intl.RelativeTimeFormat("en");
// Creating a format takes far longer than using it.
const formats = new Map();

export function formatTime(time, zone, style, locale) {
  const key = JSON.stringify([zone, style, locale]);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, { ...style, timeZone: zone }));
  return formats.get(key).format(new Date(time));
}

/** Names a time zone and its offset at that time, as in "America/New York, GMT-5". */
export function zoneLabel(zone, time = Date.now()) {
  const [offset] = formatTime(time, zone, { timeZoneName: "shortOffset" }, "en").match(/GMT.*/);
  return `${zone.replaceAll("_", " ")}, ${offset}`;
}

/** Returns the zone's offset from UTC at that time, in milliseconds. It is positive east of Greenwich. */
export function zoneOffset(time, zone) {
  const formatted = formatTime(time, zone, { timeZoneName: "longOffset" }, "en");
  const [, sign, hours = 0, minutes = 0, seconds = 0] = formatted.match(/GMT(?:([+−-])(\d+):(\d+)(?::(\d+))?)?/);
  return (sign === "+" ? 1 : -1) * (hours * HOUR + minutes * MINUTE + seconds * SECOND);
}

/** Returns the date in that zone as YYYY-MM-DD, which is the format of the API's `Date` scalar. */
export function localDate(time, zone) {
  return new Date(time + zoneOffset(time, zone)).toISOString().slice(0, 10);
}

/**
 * Returns the query variables `from` and `to` for a range that covers the `length` milliseconds before `end`.
 * `to` is rounded up to a multiple of `step`, so that all clients send the same query and share one cached
 * response. The range is one `step` longer than `length`, to make up for that rounding.
 */
export function recentRange(length, step = HOUR, end = Date.now()) {
  const to = Math.ceil(end / step) * step;
  return { from: new Date(to - length - step).toISOString(), to: new Date(to).toISOString() };
}

export function timeAgo(time) {
  const age = Date.now() - new Date(time);
  const [unit, length] = AGE_UNITS.find(([, , from]) => age >= from) ?? [];
  return unit ? ageFormat.format(-Math.floor(age / length), unit) : "just now";
}

export function delay(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
