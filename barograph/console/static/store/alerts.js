// Live weather alerts. To miss no event, the client first fetches a cursor into the event stream, then loads
// the active alerts, and then subscribes from that cursor.

import { request } from "../api/graphql.js";
import { fetchLocations } from "../api/locations.js";
import { reportChange, resource } from "./resources.js";
import { me, update } from "./state.js";
import { subscribe } from "./subscriptions.js";

export const SEVERITIES = ["MINOR", "MODERATE", "SEVERE", "EXTREME"];

const ALERT_FIELDS = `id kind severity headline event description instruction source startsAt endsAt
  location { id name timeZone }`;
const CURSOR_QUERY = `query AlertCursor($ids: [ID!]) {
  alertEvents(locationIds: $ids) { pageInfo { endCursor } }
}`;
const ALERTS_SUBSCRIPTION = `subscription Alerts($ids: [ID!], $after: String) {
  alerts(locationIds: $ids, after: $after) { cursor change alert { ${ALERT_FIELDS} } }
}`;

/** Returns the ids of the locations whose alerts the signed-in user subscribes to. */
export function subscribedIds() {
  return me()?.alertSubscriptions.flatMap(({ location }) => location?.id ?? []) ?? [];
}

/**
 * Returns a resource with the active alerts at the locations, most severe first. While its `error` is set, an
 * alert may be missing, so an empty list does not mean calm weather.
 */
export function activeAlerts(ids) {
  return resource(`alerts ${JSON.stringify(ids.toSorted())}`, (alerts, signal) => {
    const show = (list) => (alerts.data = list.sort((a, b) => severityRank(b) - severityRank(a)));
    if (ids.length === 0) return show([]);
    watchAlertEvents(alerts, {
      ids,
      signal,
      onStart: async () => show(await fetchActiveAlerts(ids, { signal })),
      onEvent({ change, alert }) {
        const byId = new Map(alerts.data.map((other) => [other.id, other])).set(alert.id, alert);
        if (change === "ENDED") byId.delete(alert.id);
        show([...byId.values()]);
      },
    });
  });
}

/**
 * Watches the locations `ids`, or without them the user's subscriptions, with the minimum severity of each.
 * `onNews` is called with each alert that is new or has become more severe, and `onEnd` with each that ends.
 * Returns a resource, whose `error` is set while they are not being watched.
 */
export function watchAlertNews({ ids, onNews, onEnd }) {
  return resource(`alert news ${JSON.stringify(ids ?? me().id)}`, (news, signal) => {
    let ranks = null;
    watchAlertEvents(news, {
      ids,
      signal,
      async onStart() {
        if (ranks) return;
        // Without the alerts that are already active, an update that is no worse is announced once. That is
        // better than announcing nothing, so a failure is ignored.
        const active = await fetchActiveAlerts(ids ?? subscribedIds(), { signal }).catch(() => []);
        ranks = new Map(active.map((alert) => [alert.id, severityRank(alert)]));
      },
      onEvent({ change, alert }) {
        // The user has subscribed to this location on another device.
        if (!ids && alert.location && !subscribedIds().includes(alert.location.id)) reportChange("session");
        if (change === "ENDED") onEnd(alert);
        else if (change === "RAISED" || severityRank(alert) > (ranks.get(alert.id) ?? -1)) onNews(alert);
        ranks.set(alert.id, severityRank(alert));
      },
    });
  });
}

async function fetchActiveAlerts(ids, options) {
  const locations = await fetchLocations("AlertsInForce", ids, `alerts { ${ALERT_FIELDS} }`, options);
  return locations.flatMap((location) => location.alerts);
}

/** `onStart` runs whenever a new cursor is fetched: at the start, and after the server rejects a cursor. */
function watchAlertEvents(stream, { ids, signal, onStart, onEvent }) {
  let after = null;
  subscribe(stream, {
    query: ALERTS_SUBSCRIPTION,
    signal,
    async variables() {
      if (after === null) {
        const { alertEvents } = await request(CURSOR_QUERY, { ids }, { signal });
        await onStart();
        after = alertEvents.pageInfo.endCursor;
        update();
      }
      return { ids, after };
    },
    onData({ alerts: event }) {
      after = event.cursor;
      onEvent(event);
      update();
    },
    onError(error) {
      // The server returns BAD_USER_INPUT for a cursor that it cannot have issued, such as one from another
      // installation.
      if (["CURSOR_EXPIRED", "BAD_USER_INPUT"].includes(error.code)) after = null;
    },
  });
}

/**
 * UNKNOWN ranks as SEVERE, because real avalanche warnings arrive as UNKNOWN and must not be listed last.
 */
export function severityRank({ severity }) {
  return SEVERITIES.indexOf(severity === "UNKNOWN" ? "SEVERE" : severity);
}
