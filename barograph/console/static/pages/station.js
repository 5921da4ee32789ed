// The page of one weather station: its status, the latest value of every sensor, and their history.

import { LOCATION_FIELDS } from "../api/locations.js";
import { alertsSection } from "../components/alerts.js";
import { historyCard } from "../components/history.js";
import { alertMeLink } from "../components/location-actions.js";
import { stationSensorsCard } from "../components/sensors.js";
import { privateAlerts } from "../store/alerts.js";
import { liveSensors, stationSubject } from "../store/history.js";
import { query } from "../store/queries.js";
import { route } from "../store/route.js";
import { me } from "../store/state.js";
import { h } from "../ui/dom.js";
import { badge, locationLink, pageWithActions } from "../ui/layout.js";
import { whenLoaded } from "../ui/states.js";
import { timeAgo } from "../ui/time.js";
import { notFoundPage } from "./not-found.js";

const STATION_QUERY = `query Station($id: ID!) {
  station(id: $id) { id code name revoked lastSeenAt location { ${LOCATION_FIELDS} } }
}`;

export function stationPage(code) {
  const result = query(STATION_QUERY, { id: code }, { topic: "stations" });
  // The code is malformed, so trying again cannot help.
  if (result.error?.code === "BAD_USER_INPUT") return notFoundPage(result.error.message);
  return whenLoaded(result, ({ station }) =>
    station ? content(station) : notFoundPage("No station has this code."),
  );
}

function content(station) {
  const { code, name, revoked, location } = station;
  const subject = stationSubject(station, location);
  const { lastSeenAt } = liveSensors(subject).data?.station ?? station;
  const subtitle = [
    `Station ${code} · `,
    locationLink(location),
    h("span", {}, " · ", lastSeenAt ? `Last reported ${timeAgo(lastSeenAt)} ` : "No live reading yet "),
    revoked && badge("Revoked", "severe"),
  ];
  const action = !revoked && alertMeLink({ station: code, sensor: route().parameters.get("sensor") });
  return pageWithActions(
    name ?? code,
    subtitle,
    action,
    me() && alertsSection(privateAlerts(({ kind, source }) => kind === "RULE" && source === code)),
    stationSensorsCard(subject),
    historyCard(subject, { height: 220 }),
  );
}
