// Shows a location's latest weather reading, and updates it live.

import { fetchLocation, hasValues, READING_FIELDS, watchConditions } from "../api/locations.js";
import { h, setChildren } from "../ui/dom.js";
import { conditionIcon } from "../ui/icons.js";
import { compassPoint, formatEnum } from "../ui/labels.js";
import { badge } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { HOUR, MINUTE, runEvery, SECOND, timeAgo } from "../ui/time.js";
import { formatDegrees, formatMeasurement, formatNumber } from "../ui/units.js";

const FIELDS = `current(units: $units) { ${READING_FIELDS} } today(units: $units) { high low }`;
const STALE_AFTER = 2 * HOUR;
// After a reading is deleted, the server recomputes the day's high and low slightly later than the current
// conditions, so the reload waits this long.
const RECOMPUTE_DELAY = 5 * SECOND;
const DEFAULT_STATS = ["Feels like", "Dew point", "Pressure", "Wind", "Gusts", "Humidity", "UV index"];

/** `units` is the user's unit system, and `signal` aborts when the component is removed. */
export function currentConditions(location, { units, signal }) {
  const view = asyncView({
    signal,
    refreshMs: 10 * MINUTE,
    load: () => fetchLocation("Current", location.id, FIELDS, { variables: { units: units.name }, signal }),
    render({ current, today }, renderSignal) {
      const element = h("div", { class: "current" });
      const show = () =>
        setChildren(
          element,
          current && hasValues(current) ? content(current, today, location, units) : noReadingsMessage(),
        );
      let previous = null;
      runEvery(MINUTE, renderSignal, show);
      watchConditions(location.id, { units, signal: renderSignal }, (reading) => {
        if (previous && suggestsDeletion(reading, previous))
          setTimeout(() => renderSignal.aborted || view.reload(), RECOMPUTE_DELAY);
        current = previous = reading;
        show();
      });
      return element;
    },
  });
  return view;
}

/**
 * Returns whether the update goes back in time or loses all values, which happens when readings are deleted.
 */
function suggestsDeletion(reading, previous) {
  return Date.parse(reading.time) < Date.parse(previous.time) || (hasValues(previous) && !hasValues(reading));
}

export function isStale({ time }) {
  return Date.now() - Date.parse(time) > STALE_AFTER;
}

function noReadingsMessage() {
  return emptyMessage(
    "No weather has been reported here. A station nearby, or a provider, would fill this in.",
  );
}

function content(reading, today, location, units) {
  const temperature = reading.temperature === null ? "–" : formatNumber(reading.temperature);
  const optionalStats = [
    reading.rainRate !== null && "Rain rate",
    reading.solarRadiation !== null && "Solar radiation",
  ];
  const summary = h(
    "div",
    {},
    reading.condition && h("p", { class: "sky" }, formatEnum(reading.condition)),
    today?.high != null && h("p", {}, `High ${formatDegrees(today.high)} · Low ${formatDegrees(today.low)}`),
    h(
      "small",
      {},
      `${reading.source}, ${timeAgo(reading.time)} `,
      isStale(reading) && badge("Out of date", "moderate"), // Coloured like an alert of moderate severity.
    ),
  );
  return [
    h(
      "div",
      { class: "headline" },
      reading.condition && conditionIcon(reading, location.coordinates),
      h("p", { class: "degrees" }, temperature, h("span", {}, units.temperature.symbol)),
      summary,
    ),
    readingStats(reading, units, [...DEFAULT_STATS, ...optionalStats.filter(Boolean)]),
  ];
}

/** Lists some of a reading's values. `names` holds the labels of those to show. */
export function readingStats(reading, units, names) {
  const windDirection = reading.windDirection === null ? "" : ` ${compassPoint(reading.windDirection)}`;
  const values = {
    Temperature: formatMeasurement(reading.temperature, units.temperature),
    "Feels like": formatMeasurement(reading.feelsLike, units.temperature),
    "Dew point": formatMeasurement(reading.dewPoint, units.temperature),
    Pressure: formatMeasurement(reading.pressure, units.pressure),
    Wind: formatMeasurement(reading.windSpeed, units.speed) + windDirection,
    Gusts: formatMeasurement(reading.windGust, units.speed),
    Humidity: formatMeasurement(reading.humidity, { symbol: "%", digits: 0 }),
    "UV index": formatMeasurement(reading.uvIndex, { symbol: "", digits: 0 }),
    "Rain rate": formatMeasurement(reading.rainRate, units.rainRate),
    "Solar radiation": formatMeasurement(reading.solarRadiation, { symbol: "W/m²", digits: 0 }),
  };
  const stat = (name) => h("div", {}, h("dt", {}, name), h("dd", {}, values[name]));
  return h("dl", { class: "stats" }, names.map(stat));
}
