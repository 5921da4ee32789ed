// Live weather alerts. To miss no event, the client first fetches a cursor into the event stream, then loads
// the active alerts, and then subscribes from that cursor.

import { request } from "./graphql.js";
import { fetchLocations } from "./locations.js";
import { subscribeWithRetry } from "./subscriptions.js";

export const SEVERITIES = ["MINOR", "MODERATE", "SEVERE", "EXTREME"];

const ALERT_FIELDS = `id kind severity headline event description instruction source startsAt endsAt
  location { id name timeZone }`;
const CURSOR_QUERY = `query AlertCursor($ids: [ID!]) {
  alertEvents(locationIds: $ids) { pageInfo { endCursor } }
}`;
const ALERTS_SUBSCRIPTION = `subscription Alerts($ids: [ID!], $after: String) {
  alerts(locationIds: $ids, after: $after) { cursor change alert { ${ALERT_FIELDS} } }
}`;

/**
 * Calls `onEvent` for each alert event at the locations `ids`, which default to those that the user
 * subscribes to. `onStart` runs whenever a new cursor is fetched: at the start, and after the server rejects
 * the previous cursor. Errors are retried, and go to `onError` only while there is no cursor.
 */
export function watchAlertEvents({ ids, signal, onStart, onEvent, onError }) {
  let after = null;
  subscribeWithRetry({
    query: ALERTS_SUBSCRIPTION,
    signal,
    async variables() {
      if (after === null) {
        const { alertEvents } = await request(CURSOR_QUERY, { ids }, { signal });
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
      // The server returns BAD_USER_INPUT for a cursor that it cannot have issued, such as one from another
      // installation.
      if (["CURSOR_EXPIRED", "BAD_USER_INPUT"].includes(error.code)) after = null;
    },
  });
}

/**
 * Calls `onChange` with all active alerts at the locations, most severe first, at the start and on each
 * change.
 */
export function watchActiveAlerts({ ids, signal, onChange, onError }) {
  let activeAlerts = new Map();
  const notify = () => onChange([...activeAlerts.values()].sort((a, b) => severityRank(b) - severityRank(a)));
  watchAlertEvents({
    ids,
    signal,
    onError,
    async onStart() {
      const locations = await fetchLocations("AlertsInForce", ids, `alerts { ${ALERT_FIELDS} }`, { signal });
      activeAlerts = new Map(
        locations.flatMap((location) => location.alerts).map((alert) => [alert.id, alert]),
      );
      notify();
    },
    onEvent({ change, alert }) {
      if (change === "ENDED") activeAlerts.delete(alert.id);
      else activeAlerts.set(alert.id, alert);
      notify();
    },
  });
}

/**
 * UNKNOWN ranks as SEVERE, because real avalanche warnings arrive as UNKNOWN and must not be listed last.
 */
function severityRank({ severity }) {
  return SEVERITIES.indexOf(severity === "UNKNOWN" ? "SEVERE" : severity);
}
