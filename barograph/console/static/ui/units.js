// The unit systems, and number formatting. The store holds every value in metric units, and this module
// converts it for display. So a change of units shows at once, even while the server is down.

import { state } from "../store/state.js";

const NUMBER_STYLE = { useGrouping: "min2", signDisplay: "negative" };

// A unit's `convert` turns a metric value into that unit. `minRange` is the smallest range that a chart's
// axis covers, in that unit, so that small changes do not look dramatic.
export const PERCENT = { symbol: "%", digits: 0, minRange: 100 };
export const UV_INDEX = { symbol: "", digits: 0 };
export const METRIC = {
  temperature: { symbol: "°C", digits: 1, minRange: 6 },
  speed: { symbol: "m/s", digits: 1, minRange: 10 },
  pressure: { symbol: "hPa", digits: 1, minRange: 8 },
  rain: { symbol: "mm", digits: 1, minRange: 2 },
  rainRate: { symbol: "mm/h", digits: 1 },
  snow: { symbol: "mm", digits: 0, minRange: 10 },
  distance: { symbol: "km", format: formatLength },
};
// The API rounds a converted value to three decimals. Doing the same gives the same figures.
const scaled = (scale, zero = 0) =>
  Object.assign((value) => Math.round((value / scale + zero) * 1000) / 1000, {
    inverse: (value) => (value - zero) * scale,
  });
const MILES_PER_HOUR = { symbol: "mph", digits: 0, minRange: 20, convert: scaled(0.44704) };

/** Each system's `name` is a value of the API's `Units` enum. */
export const UNIT_SYSTEMS = [
  { ...METRIC, name: "METRIC" },
  {
    ...METRIC,
    name: "METRIC_KMH",
    speed: { symbol: "km/h", digits: 0, minRange: 35, convert: scaled(1 / 3.6) },
  },
  { ...METRIC, name: "UK", speed: MILES_PER_HOUR },
  {
    ...METRIC,
    name: "NAUTICAL",
    speed: { symbol: "kt", digits: 0, minRange: 20, convert: scaled(1852 / 3600) },
  },
  {
    name: "IMPERIAL",
    temperature: { symbol: "°F", digits: 1, minRange: 10, convert: scaled(5 / 9, 32) },
    speed: MILES_PER_HOUR,
    pressure: { symbol: "inHg", digits: 2, minRange: 0.25, convert: scaled(33.86389) },
    rain: { symbol: "in", digits: 2, minRange: 0.1, convert: scaled(25.4) },
    rainRate: { symbol: "in/h", digits: 2, convert: scaled(25.4) },
    snow: { symbol: "in", digits: 1, minRange: 0.5, convert: scaled(25.4) },
    distance: { symbol: "mi", format: formatLength, convert: scaled(1.609344) },
  },
];

const numberFormats = [];

/** Returns the unit system that the user has chosen. */
export function currentUnits() {
  return unitSystem(state.units);
}

export function unitSystem(name) {
  return UNIT_SYSTEMS.find((system) => system.name === name) ?? UNIT_SYSTEMS[0];
}

export function inUnit(metricValue, { convert }) {
  return convert ? convert(metricValue) : metricValue;
}

export function toMetric(value, { convert }) {
  return convert ? convert.inverse(value) : value;
}

/** Reads a typed number, which may have a decimal comma or a typographic minus. Returns null for other text. */
export function parseNumber(text) {
  const plain = text.trim().replace("−", "-");
  // In "1,000", the comma may as well separate the thousands.
  const isNumber =
    /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?$/.test(plain) && !/^\D?[1-9]\d{0,2},\d{3}$/.test(plain);
  return isNumber ? Number(plain.replace(",", ".")) : null;
}

export function formatNumber(value, digits = 0) {
  const fraction = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  numberFormats[digits] ??= new Intl.NumberFormat(undefined, { ...fraction, ...NUMBER_STYLE });
  return numberFormats[digits].format(value);
}

/** Formats a metric value in a unit. Null means "not measured", and is shown as a dash, never as zero. */
export function formatMeasurement(value, unit) {
  const { symbol, digits, format = (amount) => formatNumber(amount, digits) } = unit;
  return value == null ? "–" : `${format(inUnit(value, unit))}${symbol && `\u00a0${symbol}`}`;
}

function formatLength(value) {
  return formatNumber(value, value < 10 ? 1 : 0);
}

/** Returns the sensor's name without its channel number: `soilMoisture` for `soilMoisture.2`. */
export function sensorKind({ name }) {
  return name.split(".")[0];
}

/** Returns the unit with which to format a sensor's values. Flag sensors, such as `leak`, show Yes or No. */
export function sensorUnit(sensor, units) {
  if (state.setup.flagKinds.includes(sensorKind(sensor)))
    return { symbol: "", minRange: 1, format: (value) => (value ? "Yes" : "No") };
  const { symbol, convert } = commonUnit(sensor, units) ?? { symbol: sensor.unit ?? "" };
  return { symbol, convert, format: formatSensorValue };
}

/** Returns the unit that `units` has in place of a sensor's metric one, if it has any. */
export function commonUnit({ unit }, units) {
  return units[Object.keys(METRIC).find((name) => METRIC[name].symbol === unit)];
}

/**
 * Formats with up to two decimals, or up to three significant digits if the magnitude is below 1. Very large
 * and very small values use exponential notation.
 */
function formatSensorValue(value) {
  const magnitude = Math.abs(value);
  if (magnitude >= 1e12 || (magnitude > 0 && magnitude < 1e-6)) return value.toExponential(2);
  const digits = magnitude < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 };
  return value.toLocaleString(undefined, { ...digits, ...NUMBER_STYLE });
}

export function formatDegrees(celsius, { temperature }) {
  return celsius == null ? "–" : `${formatNumber(inUnit(celsius, temperature))}°`;
}
