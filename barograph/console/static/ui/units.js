// The API converts values. This only knows how each system writes them.

const KEY = "barograph.units";
const NUMBER_STYLE = { useGrouping: "min2", signDisplay: "negative" };

// `span` is the least that a chart's axis covers, so that a calm does not look like a storm.
const SYSTEMS = {
  METRIC: {
    name: "METRIC",
    temperature: { symbol: "°C", digits: 1, span: 6 },
    speed: { symbol: "m/s", digits: 1, span: 10 },
    pressure: { symbol: "hPa", digits: 1, span: 8 },
    rain: { symbol: "mm", digits: 1, span: 2 },
    rainRate: { symbol: "mm/h", digits: 1 },
  },
  IMPERIAL: {
    name: "IMPERIAL",
    temperature: { symbol: "°F", digits: 1, span: 10 },
    speed: { symbol: "mph", digits: 0, span: 20 },
    pressure: { symbol: "inHg", digits: 2, span: 0.25 },
    rain: { symbol: "in", digits: 2, span: 0.1 },
    rainRate: { symbol: "in/h", digits: 2 },
  },
};

export function preferredUnits(me) {
  return SYSTEMS[me?.units ?? localStorage.getItem(KEY)] ?? SYSTEMS.METRIC;
}

export function rememberUnits(name) {
  localStorage.setItem(KEY, name);
}

export function number(value, digits = 0) {
  const fraction = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return value.toLocaleString(undefined, { ...fraction, ...NUMBER_STYLE });
}

/** Null means not measured, and is never shown as zero. */
export function measure(value, { symbol, digits, write = (given) => number(given, digits) }) {
  return value == null ? "–" : `${write(value)}${symbol && `\u00a0${symbol}`}`;
}

/** `soilMoisture.2` is of the kind `soilMoisture`. */
export function kindOf({ name }) {
  return name.split(".")[0];
}

/** How to write the values of one of the API's sensors, whatever it measures. */
export function sensorUnit(sensor, { flagKinds }) {
  return flagKinds.includes(kindOf(sensor))
    ? { symbol: "", span: 1, write: (value) => (value ? "Yes" : "No") }
    : { symbol: sensor.unit ?? "", write: anyNumber };
}

/** Up to two decimals, or more where a small value would otherwise read as zero. */
function anyNumber(value) {
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-6)) return value.toExponential(2);
  const digits = size < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 };
  return value.toLocaleString(undefined, { ...digits, ...NUMBER_STYLE });
}

export function degrees(value) {
  return value == null ? "–" : `${number(value)}°`;
}
