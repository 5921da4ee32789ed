// Live weather alerts. To miss no event, the client first fetches a cursor into the event stream, then loads
// the active alerts, and then subscribes from that cursor.

import { request } from "../api/graphql.js";
import { fetchLocations } from "../api/locations.js";
import { SECOND } from "../ui/time.js";
import { currentUnits, UNIT_SYSTEMS } from "../ui/units.js";
import { load, reportChange, resource } from "./resources.js";
import { me, update } from "./state.js";
import { subscribe } from "./subscriptions.js";

export const SEVERITIES = ["MINOR", "MODERATE", "SEVERE", "EXTREME"];

export const WEATHER_KINDS = ["OFFICIAL", "FORECAST", "PRESSURE_DROP", "HIGH_WIND"];
const STORM_KINDS = ["PRESSURE_DROP", "HIGH_WIND"];

// An alert has its headline in every system of units, so that a change of units needs no request.
const HEADLINE_FIELDS = UNIT_SYSTEMS.map(({ name }) => `headline${name}: headline(units: ${name})`).join(" ");
// `origin` is the rule or area of a private alert. An area's alert has no `location`.
export const ALERT_FIELDS = `id kind severity event description instruction source startsAt updatedAt endsAt
  endReason location { id name timeZone } origin { id name } ${HEADLINE_FIELDS}`;
const CURSOR_QUERY = `query AlertCursor($ids: [ID!]) {
  alertEvents(locationIds: $ids) { pageInfo { endCursor } }
}`;
const ALERTS_SUBSCRIPTION = `subscription Alerts($ids: [ID!], $kinds: [AlertKind!]!, $after: String) {
  alerts(locationIds: $ids, kinds: $kinds, after: $after) { cursor change alert { ${ALERT_FIELDS} } }
}`;
const PRIVATE_ALERTS_QUERY = `query PrivateAlerts {
  me(create: false) { alertRules { activeAlert { ...Fields } } areas { alerts { ...Fields } } }
}
fragment Fields on Alert { ${ALERT_FIELDS} }`;
const PEAK_PAUSE = 3 * SECOND;
const MAX_PEAKS_FOLLOWED = 20;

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
    const show = (list) => (alerts.data = bySeverity(list));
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

/** As `activeAlerts`, for those alerts of the signed-in user's rules and areas that pass `isWanted`. */
export function privateAlerts(isWanted = () => true) {
  const news = alertNews();
  const result = load(`private alerts of ${me().id}`, fetchPrivateAlerts, {
    topic: "rules and areas",
    reloadOn: news.privateChanges,
  });
  return { data: result.data?.filter(isWanted), error: result.error ?? news.error };
}

/** As `activeAlerts`, together with the private alerts that pass `isWanted`, if a user is signed in. */
export function allActiveAlerts(ids, isWanted) {
  const parts = [activeAlerts(ids), ...(me() ? [privateAlerts(isWanted)] : [])];
  const alerts = bySeverity(parts.flatMap(({ data }) => data ?? []));
  const isKnown = alerts.length > 0 || parts.every(({ data }) => data);
  return { data: isKnown ? alerts : undefined, error: parts.find(({ error }) => error)?.error };
}

/**
 * Returns the alerts with their latest headlines. A storm's headline follows its peak without an event, so it
 * is polled while a component shows it.
 */
export function withLatestHeadlines(alerts) {
  const storms = alerts.filter(({ kind, endReason }) => STORM_KINDS.includes(kind) && !endReason);
  const ids = storms.slice(0, MAX_PEAKS_FOLLOWED).map(({ id }) => id);
  if (ids.length === 0) return alerts;
  const key = `headlines ${JSON.stringify([me()?.id, ids.toSorted()])}`;
  const { data = [] } = load(key, (signal) => fetchHeadlines(ids, signal), { refreshMs: PEAK_PAUSE });
  return alerts.map((alert) => {
    const polled = data.find((other) => other?.id === alert.id);
    // An event may be newer than the last poll.
    return Date.parse(polled?.updatedAt) >= Date.parse(alert.updatedAt) ? { ...alert, ...polled } : alert;
  });
}

/** Returns an alert's headline in the user's units, without a rule's name, which is the alert's title. */
export function headlineOf(alert) {
  const [headline, prefix] = [alert[`headline${currentUnits().name}`], `${alert.origin?.name}: `];
  return alert.kind === "RULE" && headline.startsWith(prefix) ? headline.slice(prefix.length) : headline;
}

/**
 * Watches the locations `ids` or, without them, the user's rules, areas and subscriptions. `onNews` is called
 * with each alert that is new or has become more severe, and `onEnd` with each that ends. Returns a resource,
 * whose `error` is set while they are not being watched.
 */
export function watchAlertNews({ ids, onNews, onEnd }) {
  return Object.assign(alertNews(ids), { onNews, onEnd });
}

/** The resource's `privateChanges` grows whenever the user's private alerts may have changed. */
function alertNews(ids) {
  return resource(`alert news ${JSON.stringify(ids ?? me().id)}`, (news, signal) => {
    let ranks = null;
    news.privateChanges = 0;
    watchAlertEvents(news, {
      ids,
      signal,
      async onStart() {
        news.privateChanges++;
        if (ranks) return;
        // Without the alerts that are already active, an update that is no worse is announced once. That is
        // better than announcing nothing, so a failure is ignored.
        const active = await Promise.all([
          fetchActiveAlerts(ids ?? subscribedIds(), { signal }).catch(() => []),
          ids ? [] : fetchPrivateAlerts(signal).catch(() => []),
        ]);
        ranks = new Map(active.flat().map((alert) => [alert.id, severityRank(alert)]));
      },
      onEvent({ change, alert }) {
        if (alert.origin) news.privateChanges++;
        // The user has subscribed to this location on another device.
        else if (!ids && alert.location && !subscribedIds().includes(alert.location.id))
          reportChange("session");
        if (change === "ENDED") news.onEnd(alert);
        else if (change === "RAISED" || severityRank(alert) > (ranks.get(alert.id) ?? -1)) news.onNews(alert);
        ranks.set(alert.id, severityRank(alert));
      },
    });
  });
}

async function fetchActiveAlerts(ids, options) {
  const locations = await fetchLocations("AlertsInForce", ids, `alerts { ${ALERT_FIELDS} }`, options);
  return locations.flatMap((location) => location.alerts);
}

async function fetchPrivateAlerts(signal) {
  const { me: user } = await request(PRIVATE_ALERTS_QUERY, {}, { signal });
  const ofRules = user?.alertRules.flatMap(({ activeAlert }) => activeAlert ?? []) ?? [];
  return bySeverity([...ofRules, ...(user?.areas.flatMap(({ alerts }) => alerts) ?? [])]);
}

async function fetchHeadlines(ids, signal) {
  const variables = Object.fromEntries(ids.map((id, index) => [`a${index}`, id]));
  const names = Object.keys(variables);
  const query = `query Headlines(${names.map((name) => `$${name}: ID!`).join(", ")}) {
    ${names.map((name) => `${name}: alert(id: $${name}) { ...Fields }`).join("\n")}
  }
  fragment Fields on Alert { id updatedAt ${HEADLINE_FIELDS} }`;
  return Object.values(await request(query, variables, { signal }));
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
      return { ids, after, kinds: ids ? WEATHER_KINDS : [...WEATHER_KINDS, "RULE"] };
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

function bySeverity(alerts) {
  return alerts.toSorted((a, b) => severityRank(b) - severityRank(a));
}

/**
 * UNKNOWN ranks as SEVERE, because real avalanche warnings arrive as UNKNOWN and must not be listed last.
 */
export function severityRank({ severity }) {
  return SEVERITIES.indexOf(severity === "UNKNOWN" ? "SEVERE" : severity);
}
