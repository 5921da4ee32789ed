// The unit systems, and number formatting. The API converts the values, so this module mostly holds each
// unit's symbol and precision.

const STORAGE_KEY = "barograph.units";
const NUMBER_STYLE = { useGrouping: "min2", signDisplay: "negative" };
const KM_PER_MILE = 1.609344;

// `minRange` is the smallest range that a chart's axis covers, so that small changes do not look dramatic.
export const PERCENT = { symbol: "%", digits: 0, minRange: 100 };
export const UV_INDEX = { symbol: "", digits: 0 };
const METRIC = {
  temperature: { symbol: "°C", digits: 1, minRange: 6 },
  speed: { symbol: "m/s", digits: 1, minRange: 10 },
  pressure: { symbol: "hPa", digits: 1, minRange: 8 },
  rain: { symbol: "mm", digits: 1, minRange: 2 },
  rainRate: { symbol: "mm/h", digits: 1 },
  snow: { symbol: "mm", digits: 0, minRange: 10 },
  distance: { symbol: "km", format: formatLength, km: 1 },
};
const MILES_PER_HOUR = { symbol: "mph", digits: 0, minRange: 20 };

/** Each system's `name` is a value of the API's `Units` enum. */
export const UNIT_SYSTEMS = [
  { ...METRIC, name: "METRIC" },
  { ...METRIC, name: "METRIC_KMH", speed: { symbol: "km/h", digits: 0, minRange: 35 } },
  { ...METRIC, name: "UK", speed: MILES_PER_HOUR },
  { ...METRIC, name: "NAUTICAL", speed: { symbol: "kt", digits: 0, minRange: 20 } },
  {
    name: "IMPERIAL",
    temperature: { symbol: "°F", digits: 1, minRange: 10 },
    speed: MILES_PER_HOUR,
    pressure: { symbol: "inHg", digits: 2, minRange: 0.25 },
    rain: { symbol: "in", digits: 2, minRange: 0.1 },
    rainRate: { symbol: "in/h", digits: 2 },
    snow: { symbol: "in", digits: 1, minRange: 0.5 },
    distance: { symbol: "mi", format: formatLength, km: KM_PER_MILE },
  },
];

/** Returns the unit system of the signed-in user (`me`), or else the one saved in this browser. */
export function preferredUnits(me) {
  const preferred = me?.units ?? localStorage.getItem(STORAGE_KEY);
  return UNIT_SYSTEMS.find(({ name }) => name === preferred) ?? UNIT_SYSTEMS[0];
}

export function saveUnits(name) {
  localStorage.setItem(STORAGE_KEY, name);
}

export function formatNumber(value, digits = 0) {
  const fraction = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return value.toLocaleString(undefined, { ...fraction, ...NUMBER_STYLE });
}

/** Formats a value with its unit. Null means "not measured", and is shown as a dash, never as zero. */
export function formatMeasurement(
  value,
  { symbol, digits, format = (amount) => formatNumber(amount, digits) },
) {
  return value == null ? "–" : `${format(value)}${symbol && `\u00a0${symbol}`}`;
}

/** Formats a distance between locations, which the API gives in km whatever the unit system. */
export function formatDistance(km, { distance }) {
  return formatMeasurement(km / distance.km, distance);
}

function formatLength(value) {
  return formatNumber(value, value < 10 ? 1 : 0);
}

/** Returns the sensor's name without its channel number: `soilMoisture` for `soilMoisture.2`. */
export function sensorKind({ name }) {
  return name.split(".")[0];
}

/** Returns the unit with which to format a sensor's values. Flag sensors, such as `leak`, show Yes or No. */
export function sensorUnit(sensor, { flagKinds }) {
  return flagKinds.includes(sensorKind(sensor))
    ? { symbol: "", minRange: 1, format: (value) => (value ? "Yes" : "No") }
    : { symbol: sensor.unit ?? "", format: formatSensorValue };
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

export function formatDegrees(value) {
  return value == null ? "–" : `${formatNumber(value)}°`;
}
