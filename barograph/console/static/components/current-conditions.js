// Shows a location's latest weather reading, and today's high and low.

import { forecastStatus, STALE_AFTER, todaysWeather } from "../store/weather.js";
import { daylightText } from "../ui/daylight.js";
import { h } from "../ui/dom.js";
import { conditionIcon } from "../ui/icons.js";
import { compassPoint, formatEnum, isStationCode } from "../ui/labels.js";
import { badge, stationHref, statList } from "../ui/layout.js";
import { emptyMessage, loadingIndicator, whenLoaded } from "../ui/states.js";
import { timeAgo } from "../ui/time.js";
import {
  currentUnits,
  formatDegrees,
  formatMeasurement,
  formatNumber,
  inUnit,
  PERCENT,
  UV_INDEX,
} from "../ui/units.js";

const AIRPORT_SOURCE = "NOAA METAR";
const DEFAULT_STATS = ["Feels like", "Dew point", "Pressure", "Wind", "Gusts", "Humidity", "UV index"];

export function currentConditions(location) {
  const isPending = forecastStatus(location).status === "PENDING";
  const emptyState = isPending ? loadingIndicator() : emptyMessage("No weather has been reported here.");
  return whenLoaded(todaysWeather(location), ({ current, today }) =>
    h("div", { class: "current" }, current ? content(current, today, location, currentUnits()) : emptyState),
  );
}

export function isStale({ time }) {
  return Date.now() - Date.parse(time) > STALE_AFTER;
}

/** Says where a reading is from, such as "Airport report, 12 km away". */
function origin(reading, units) {
  const { source, modelled, distanceKm } = reading;
  if (modelled) return isStale(reading) ? "Estimated by a weather model" : "Estimated from the forecast";
  const name =
    source === AIRPORT_SOURCE
      ? "Airport report"
      : isStationCode(source)
        ? h("a", { href: stationHref({ code: source }) }, `Station ${source}`)
        : source;
  return [name, distanceKm > 0 && `, ${formatMeasurement(distanceKm, units.distance)} away`];
}

function content(reading, today, location, units) {
  const temperature =
    reading.temperature === null ? "–" : formatNumber(inUnit(reading.temperature, units.temperature));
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
    today?.high != null &&
      h("p", {}, `High ${formatDegrees(today.high, units)} · Low ${formatDegrees(today.low, units)}`),
    today && h("p", {}, daylightText(today, location.timeZone, reading.isDay)),
    h(
      "small",
      {},
      origin(reading, units),
      ` · ${timeAgo(reading.time)} `,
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
