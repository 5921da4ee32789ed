// Credits the stations, weather providers and place-name databases whose data a location's page shows. The
// providers' licences require these attributions.

import { query } from "../store/queries.js";
import { forecastQuery, todaysWeather } from "../store/weather.js";
import { h } from "../ui/dom.js";
import { isStationCode, stationName } from "../ui/labels.js";
import { stationHref } from "../ui/layout.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { MINUTE } from "../ui/time.js";
import { currentUnits, formatMeasurement } from "../ui/units.js";
import { airQuality } from "./air-quality.js";

const FIELDS = "attributions stations { code name revoked } hourly(hours: 1) { source distanceKm }";
const STATION_QUERY = "query NearbyStation($id: ID!) { station(id: $id) { code name } }";
const PLACE_NAME_CREDITS = {
  PLACE: "Place names from GeoNames (https://www.geonames.org/), CC BY 4.0",
  AIRPORT: "Airport names from the airportsdata package, MIT licence",
};

export function sourceList(location) {
  // The credits are reloaded whenever data from another source appears on the page.
  const hasAirQuality = Boolean(airQuality(location).data?.airQuality);
  const current = todaysWeather(location).data?.current;
  const reloadOn = `${current?.source} ${hasAirQuality}`;
  const result = forecastQuery("Sources", location, FIELDS, { refreshMs: 10 * MINUTE, reloadOn });
  return whenLoaded(result, ({ attributions, stations, hourly }) => {
    const forecastCredit = ({ source, distanceKm }) => [
      `Forecast: ${source}`,
      distanceKm > 0 && `, made for a place ${formatMeasurement(distanceKm, currentUnits().distance)} away`,
    ];
    const credits = [
      ...stations.filter(({ revoked }) => !revoked).map(stationCredit),
      ...(current?.distanceKm > 0 && isStationCode(current.source) ? [nearbyCredit(current)] : []),
      ...hourly.map(forecastCredit),
      ...[...attributions, PLACE_NAME_CREDITS[(location.town ?? location).kind]].filter(Boolean).map(linkify),
    ];
    if (credits.length === 0) return emptyMessage("There is no data to credit yet.");
    return h(
      "ul",
      { class: "sources" },
      credits.map((credit) => h("li", {}, credit)),
    );
  });
}

function stationCredit(station) {
  return ["Readings: ", h("a", { href: stationHref(station) }, stationName(station))];
}

function nearbyCredit({ source, distanceKm }) {
  const station = query(STATION_QUERY, { id: source }, { refreshMs: 10 * MINUTE }).data?.station;
  const distance = formatMeasurement(distanceKm, currentUnits().distance);
  return [stationCredit(station ?? { code: source }), `, ${distance} away`];
}

/**
 * Turns URLs into links. Use it only on the server's own credits: a station's name is user input, and must
 * stay plain text.
 */
function linkify(credit) {
  return credit
    .split(/(https:\/\/[^\s)]+)/)
    .map((part, index) => (index % 2 ? h("a", { href: part }, part) : part));
}
