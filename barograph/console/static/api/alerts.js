// Alerts with no gap: take a cursor, read what is in force, then subscribe from the cursor.

import { request } from "./graphql.js";
import { placesById } from "./places.js";
import { keepSubscribed } from "./subscriptions.js";

export const SEVERITIES = ["MINOR", "MODERATE", "SEVERE", "EXTREME"];

const ALERT = `id kind severity headline event description instruction source startsAt endsAt
  location { id name timeZone }`;
const CURSOR = `query AlertCursor($ids: [ID!]) {
  alertEvents(locationIds: $ids) { pageInfo { endCursor } }
}`;
const EVENTS = `subscription Alerts($ids: [ID!], $after: String) {
  alerts(locationIds: $ids, after: $after) { cursor change alert { ${ALERT} } }
}`;

/** Without `ids`, of the places that the user subscribes to. `onStart` runs whenever it starts afresh. */
export function followAlertEvents({ ids, signal, onStart, onEvent, onError }) {
  let after = null;
  keepSubscribed({
    query: EVENTS,
    signal,
    async variables() {
      if (after === null) {
        const { alertEvents } = await request(CURSOR, { ids }, { signal });
        await onStart?.();
        after = alertEvents.pageInfo.endCursor;
      }
      return { ids, after };
    },
    onData({ alerts: event }) {
      after = event.cursor;
      onEvent(event);
    },
    onError(error) {
      if (after === null) onError?.(error);
      // The second is for a cursor that is ahead of the server's clock.
      if (["CURSOR_EXPIRED", "BAD_USER_INPUT"].includes(error.code)) after = null;
    },
  });
}

/** Calls `onChange` with all that are in force at these places, most severe first. */
export function followAlertsInForce({ ids, signal, onChange, onError }) {
  let inForce = new Map();
  const tell = () => onChange([...inForce.values()].sort((a, b) => rank(b) - rank(a)));
  followAlertEvents({
    ids,
    signal,
    onError,
    async onStart() {
      const places = await placesById("AlertsInForce", ids, `alerts { ${ALERT} }`, { signal });
      inForce = new Map(places.flatMap((place) => place.alerts).map((alert) => [alert.id, alert]));
      tell();
    },
    onEvent({ change, alert }) {
      if (change === "ENDED") inForce.delete(alert.id);
      else inForce.set(alert.id, alert);
      tell();
    },
  });
}

/** Real avalanche warnings are of UNKNOWN severity, so that must not sink to the bottom. */
function rank({ severity }) {
  return SEVERITIES.indexOf(severity === "UNKNOWN" ? "SEVERE" : severity);
}
