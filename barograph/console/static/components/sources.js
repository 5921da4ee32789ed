// Credits the stations, weather providers and place-name databases whose data a location's page shows. The
// providers' licences require these attributions.

import { fetchLocation } from "../api/locations.js";
import { h } from "../ui/dom.js";
import { stationName } from "../ui/labels.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { formatDistance } from "../ui/units.js";

const FIELDS = "attributions stations { code name revoked } hourly(hours: 1) { source distanceKm }";
const PLACE_NAME_CREDITS = {
  PLACE: "Place names from GeoNames (https://www.geonames.org/), CC BY 4.0",
  AIRPORT: "Airport names from the airportsdata package, MIT licence",
};

/** `forecastStatus` comes from `watchForecastStatus`. The result has a `reload()` method. */
export function sourceList(location, forecastStatus, { units, signal }) {
  const view = asyncView({
    signal,
    load: () => fetchLocation("Sources", location.id, FIELDS, { signal }),
    render({ attributions, stations, hourly }) {
      const activeStations = stations.filter(({ revoked }) => !revoked);
      const credits = [
        ...activeStations.map((station) => `Readings: ${stationName(station)}`),
        ...hourly.map(
          ({ source, distanceKm }) =>
            `Forecast: ${source}${distanceKm ? `, made for a place ${formatDistance(distanceKm, units)} away` : ""}`,
        ),
        ...[...attributions, PLACE_NAME_CREDITS[(location.town ?? location).kind]]
          .filter(Boolean)
          .map(linkify),
      ];
      if (credits.length === 0) return emptyMessage("There is no data to credit yet.");
      return h(
        "ul",
        { class: "sources" },
        credits.map((credit) => h("li", {}, credit)),
      );
    },
  });
  forecastStatus.onChange(view.reload);
  return view;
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
