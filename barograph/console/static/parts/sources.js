// Whose data a place's page shows. Providers' licences ask for these credits.

import { placeById } from "../api/places.js";
import { h } from "../ui/dom.js";
import { loaded } from "../ui/states.js";
import { stationName } from "../ui/words.js";

const FIELDS = "attributions stations { code name revoked } hourly(hours: 1) { source }";
const GAZETTEERS = {
  PLACE: "Place names from GeoNames (https://www.geonames.org/), CC BY 4.0",
  AIRPORT: "Airport names from the airportsdata package, MIT licence",
};

export function sources(place, { signal }) {
  return loaded({
    signal,
    read: () => placeById("Sources", place.id, FIELDS, { signal }),
    render({ attributions, stations, hourly }) {
      const reporting = stations.filter(({ revoked }) => !revoked);
      const credits = [
        ...reporting.map((station) => `Readings: ${stationName(station)}`),
        ...hourly.map(({ source }) => `Forecast: ${source}`),
        ...[...attributions, GAZETTEERS[place.kind]].filter(Boolean).map(withLinks),
      ];
      return h(
        "ul",
        { class: "sources" },
        credits.map((credit) => h("li", {}, credit)),
      );
    },
  });
}

/** Only for the server's own credits. A station's name is its operator's text, and stays plain. */
function withLinks(credit) {
  return credit
    .split(/(https:\/\/[^\s)]+)/)
    .map((part, at) => (at % 2 ? h("a", { href: part }, part) : part));
}
