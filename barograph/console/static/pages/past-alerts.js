// Past alerts: the signed-in user's own at `#/past`, and those of one place, for anyone, at `#/past/ID`. The
// parameters `kind`, `period`, `from` and `to` filter them.

import { alertHeading, alertTimesAndSource, alertTone } from "../components/alerts.js";
import { fieldRow, labelledField, menuField } from "../components/setup-fields.js";
import { signInPrompt } from "../components/sign-in.js";
import {
  activeAlerts,
  ALERT_FIELDS,
  allActiveAlerts,
  headlineOf,
  subscribedIds,
  withLatestHeadlines,
} from "../store/alerts.js";
import { pagedQuery } from "../store/queries.js";
import { href, route, setParameters } from "../store/route.js";
import { me } from "../store/state.js";
import { fromWallTime } from "../ui/calendar.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { locationSubtitle, locationTitle } from "../ui/labels.js";
import { badge, card, locationHref, page } from "../ui/layout.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { DAY, localDate } from "../ui/time.js";
import { withLocation } from "./with-location.js";

const HISTORY_QUERY = `query PastAlerts(
  $ids: [ID!], $kinds: [AlertKind!], $from: DateTime, $to: DateTime, $after: String
) {
  alertHistory(locationIds: $ids, kinds: $kinds, from: $from, to: $to, first: 20, after: $after) {
    nodes { ${ALERT_FIELDS} }
    pageInfo { hasNextPage endCursor }
  }
}`;
// For each value of `kind`, its label and the API's kinds.
const KINDS = new Map([
  ["", ["All kinds", undefined]],
  ["rule", ["Your rules", ["RULE"]]],
  ["official", ["Official warnings", ["OFFICIAL"]]],
  ["storm", ["Storms at stations", ["PRESSURE_DROP", "HIGH_WIND"]]],
  ["forecast", ["Severe forecasts", ["FORECAST"]]],
  ["station", ["Station problems", ["LOW_BATTERY", "STATION_SILENT"]]],
]);
// For each value of `period`, its label and its number of days, including today.
const PERIODS = new Map([
  ["", ["Any time"]],
  ["today", ["Today", 1]],
  ["week", ["The last 7 days", 7]],
  ["month", ["The last 30 days", 30]],
  ["year", ["The last 365 days", 365]],
  ["dates", ["Between two dates"]],
]);
const END_REASONS = {
  CLEARED: "Ended",
  EXPIRED: "Expired",
  CANCELLED: "Cancelled",
  SOURCE_LOST: "Data stopped",
};

export function pastAlertsPage(id) {
  if (id) return withLocation(id, ofLocation);
  const subtitle = [
    "Of your rules, areas and subscriptions · ",
    h("a", { href: href("alerts") }, "Alerts in force"),
  ];
  const content = me()
    ? history()
    : signInPrompt("Sign in to see your past alerts. Those of a place are on its page.");
  return page("Past alerts", subtitle, content);
}

function ofLocation(location) {
  const subtitle = [
    locationSubtitle(location),
    " · ",
    h("a", { href: locationHref(location) }, "Weather now"),
  ];
  return page(`${locationTitle(location)}: past alerts`, subtitle, history(location));
}

function history(location) {
  const filters = readFilters(location);
  const { kind, period } = filters;
  const range = rangeOf(filters, location?.timeZone);
  const variables = { ids: location && [location.id], kinds: KINDS.get(kind)[1], ...range };
  const emptyText = kind || period ? "No alert matches these filters." : "There has been no alert yet.";
  const list = ({ nodes, hasMore, showMore }) => [
    nodes.length > 0
      ? h(
          "ul",
          { class: "past-alerts" },
          withLatestHeadlines(nodes).map((alert) => pastAlert(alert, !location)),
        )
      : emptyMessage(emptyText),
    hasMore && h("p", { class: "more" }, asyncButton("Show older", showMore)),
  ];
  // The list changes whenever an alert is raised or ends.
  const active = location ? activeAlerts([location.id]) : allActiveAlerts(subscribedIds());
  const reloadOn = String(active.data?.map(({ id }) => id) ?? "");
  const results =
    range.from >= range.to
      ? h("p", { class: "error-message", role: "alert" }, "The first day must not be after the last.")
      : whenLoaded(
          pagedQuery(HISTORY_QUERY, variables, (data) => data.alertHistory, { reloadOn }),
          list,
        );
  return card("Newest first", h("div", { class: "stack" }, filterFields(filters, location), results));
}

/** A value that is not valid counts as no filter, which the fields then show. */
function readFilters(location) {
  const [kind, period, ...dates] = ["kind", "period", "from", "to"].map((name) =>
    route().parameters.get(name),
  );
  const [from, to] = dates.map((date) =>
    /^(1[89]|2[01])\d\d-\d\d-\d\d$/.test(date) && Date.parse(date) ? date : "",
  );
  return {
    kind: kindsFor(location).includes(kind) ? kind : "",
    period: PERIODS.has(period) ? period : "",
    from,
    to,
  };
}

/** A place's history is public, so it has no alerts of rules. */
function kindsFor(location) {
  return [...KINDS.keys()].filter((kind) => !location || kind !== "rule");
}

/** Days are those of the time `zone`, or without one the browser's. */
function rangeOf({ period, from, to }, zone) {
  const startOf = (date, days) => new Date(fromWallTime(Date.parse(date) + days * DAY, zone)).toISOString();
  const [, days] = PERIODS.get(period);
  if (days) return { from: startOf(localDate(Date.now(), zone), 1 - days) };
  return period === "dates"
    ? { ...(from && { from: startOf(from, 0) }), ...(to && { to: startOf(to, 1) }) }
    : {};
}

function filterFields(filters, location) {
  const menu = (name, label, values, table) =>
    menuField({
      id: `past-${name}`,
      label,
      options: values.map((value) => [value, table.get(value)[0]]),
      selected: filters[name],
      onChange: (value) => setParameters({ [name]: value || null }),
    });
  // The field keeps a year that is half typed, such as 0020, although that is not a filter yet.
  const date = (name, label) =>
    labelledField(
      label,
      h("input", {
        id: `past-${name}`,
        type: "date",
        min: "1800-01-01",
        max: "2199-12-31",
        value: route().parameters.get(name) ?? "",
        oninput: ({ target }) => setParameters({ [name]: target.value || null }, { replace: true }),
      }),
    );
  return fieldRow(
    menu("kind", "Kind", kindsFor(location), KINDS),
    menu("period", "Period", [...PERIODS.keys()], PERIODS),
    filters.period === "dates" && [date("from", "First day"), date("to", "Last day")],
  );
}

function pastAlert(alert, showsPlace) {
  const { id, endReason, startsAt } = alert;
  const activeText = Date.parse(startsAt) > Date.now() ? "Upcoming" : "In force";
  return h(
    "li",
    { key: id, class: alertTone(alert) },
    h("div", {}, alertHeading(alert, showsPlace), h("p", {}, headlineOf(alert)), alertTimesAndSource(alert)),
    endReason ? h("small", {}, END_REASONS[endReason]) : badge(activeText, alertTone(alert)),
  );
}
