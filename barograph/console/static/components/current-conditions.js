// Shows a location's latest weather reading, and updates it live.

import { fetchLocation, hasValues, READING_FIELDS, watchConditions } from "../api/locations.js";
import { daylightText } from "../ui/daylight.js";
import { h, setChildren } from "../ui/dom.js";
import { conditionIcon } from "../ui/icons.js";
import { compassPoint, formatEnum } from "../ui/labels.js";
import { badge, statList } from "../ui/layout.js";
import { asyncView, emptyMessage, loadingIndicator } from "../ui/states.js";
import { HOUR, MINUTE, runEvery, SECOND, timeAgo } from "../ui/time.js";
import {
  formatDegrees,
  formatDistance,
  formatMeasurement,
  formatNumber,
  PERCENT,
  UV_INDEX,
} from "../ui/units.js";

const FIELDS = `current(units: $units) { ${READING_FIELDS} } today(units: $units) { high low sunrise sunset }`;
const AIRPORT_SOURCE = "NOAA METAR";
const STALE_AFTER = 2 * HOUR;
// After a reading is deleted, the server recomputes the day's high and low slightly later than the current
// conditions, so the reload waits this long.
const RECOMPUTE_DELAY = 5 * SECOND;
const DEFAULT_STATS = ["Feels like", "Dew point", "Pressure", "Wind", "Gusts", "Humidity", "UV index"];

/**
 * `forecastStatus` comes from `watchForecastStatus`. `units` is the user's unit system, and `signal` aborts
 * when the component is removed. `onNewSource` is called when a live update is from another source.
 */
export function currentConditions(location, forecastStatus, { units, signal }, onNewSource) {
  const options = { variables: { units: units.name }, signal };
  const view = asyncView({
    signal,
    refreshMs: 10 * MINUTE,
    load: () => Promise.all([forecastStatus.get(), fetchLocation("Current", location.id, FIELDS, options)]),
    render([status, { current, today }], renderSignal) {
      const element = h("div", { class: "current" });
      const emptyState = () =>
        status === "PENDING" ? loadingIndicator() : emptyMessage("No weather has been reported here.");
      const show = () =>
        setChildren(
          element,
          current && hasValues(current) ? content(current, today, location, units) : emptyState(),
        );
      let previous = null;
      runEvery(MINUTE, renderSignal, show);
      watchConditions(location.id, { units, signal: renderSignal }, (reading) => {
        if (previous && suggestsDeletion(reading, previous))
          setTimeout(() => renderSignal.aborted || view.reload(), RECOMPUTE_DELAY);
        if (reading.source !== current?.source) onNewSource();
        current = previous = reading;
        show();
      });
      return element;
    },
  });
  forecastStatus.onChange(view.reload);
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

/** Says where a reading is from, such as "Airport report, 12 km away". */
function origin(reading, units) {
  const { source, modelled, distanceKm } = reading;
  if (modelled) return isStale(reading) ? "Estimated by a weather model" : "Estimated from the forecast";
  // A provider's name contains a space, and a station's code never does.
  const name =
    source === AIRPORT_SOURCE ? "Airport report" : source.includes(" ") ? source : `Station ${source}`;
  return distanceKm ? `${name}, ${formatDistance(distanceKm, units)} away` : name;
}

function content(reading, today, location, units) {
  const temperature = reading.temperature === null ? "–" : formatNumber(reading.temperature);
  const optionalStats = [
    reading.cloudCover !== null && "Cloud cover",
    reading.visibility !== null && "Visibility",
    reading.snowfall > 0 && "Snow",
    reading.rainRate !== null && "Rain rate",
    reading.solarRadiation !== null && "Solar radiation",
  ];
  const summary = h(
    "div",
    {},
    reading.condition && h("p", { class: "sky" }, formatEnum(reading.condition)),
    today?.high != null && h("p", {}, `High ${formatDegrees(today.high)} · Low ${formatDegrees(today.low)}`),
    today && h("p", {}, daylightText(today, location.timeZone, reading.isDay)),
    h(
      "small",
      {},
      `${origin(reading, units)} · ${timeAgo(reading.time)} `,
      isStale(reading) && badge("Out of date", "moderate"), // Coloured like an alert of moderate severity.
    ),
  );
  return [
    h(
      "div",
      { class: "headline" },
      reading.condition && conditionIcon(reading),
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
    Humidity: formatMeasurement(reading.humidity, PERCENT),
    "UV index": formatMeasurement(reading.uvIndex, UV_INDEX),
    "Cloud cover": formatMeasurement(reading.cloudCover, PERCENT),
    Visibility: formatMeasurement(reading.visibility, units.distance),
    Snow: formatMeasurement(reading.snowfall, units.snow),
    "Rain rate": formatMeasurement(reading.rainRate, units.rainRate),
    "Solar radiation": formatMeasurement(reading.solarRadiation, { symbol: "W/m²", digits: 0 }),
  };
  return statList(names.map((name) => [name, values[name]]));
}
