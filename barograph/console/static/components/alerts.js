// Components that display weather alerts: a live list of the active ones, and toasts for new ones.

import { headlineOf, watchAlertNews, withLatestHeadlines } from "../store/alerts.js";
import { me, state } from "../store/state.js";
import { dismissToast, toast } from "../store/toasts.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { formatEnum } from "../ui/labels.js";
import { areaHref, badge, locationLink } from "../ui/layout.js";
import { errorView, loadingIndicator } from "../ui/states.js";
import { formatTime, WEEKDAY_TIME_FORMAT } from "../ui/time.js";

const ALERT_TIME_FORMAT = {
  ...WEEKDAY_TIME_FORMAT,
  day: "numeric",
  month: "short",
  timeZoneName: "short",
};

/** `event` is an official warning's name, such as "Tornado Warning". A rule's alert has the rule's name. */
export function alertTitle({ event, kind, origin }) {
  return kind === "RULE" ? origin.name : (event ?? formatEnum(kind));
}

/** Returns the CSS class that colours an alert. */
export function alertTone({ severity }) {
  return severity.toLowerCase();
}

/** The section of a page that has the active alerts of its location or station. It is hidden without any. */
export function alertsSection(alerts) {
  return h(
    "section",
    { class: "hide-if-empty", "aria-label": "Alerts", "aria-live": "polite" },
    alertList(alerts),
  );
}

/**
 * Lists a resource of active alerts. `calmState` is shown only while it is certain that there are none.
 * `isBrief` leaves out each alert's location, instructions, description and times.
 */
export function alertList({ data: alerts, error }, { calmState, isBrief = false } = {}) {
  return h(
    "div",
    { class: "alerts" },
    error && alertsErrorView(error),
    alerts && withLatestHeadlines(alerts).map((alert) => alertItem(alert, isBrief)),
    !error && calmState && (alerts ? alerts.length === 0 && calmState : loadingIndicator()),
  );
}

/** An empty list of alerts would be read as calm weather, so a failure says that it is not known. */
export function alertsErrorView(error) {
  return errorView(error, null, "Alerts could not be checked, so a warning may be in force.");
}

function alertItem(alert, isBrief) {
  return h(
    "article",
    { key: alert.id, class: `alert ${alertTone(alert)}` },
    icon("warning"),
    h(
      "div",
      {},
      alertHeading(alert, !isBrief),
      h("p", {}, headlineOf(alert)),
      !isBrief && alertDetails(alert),
    ),
  );
}

export function alertHeading(alert, showLocation) {
  const link = showLocation && placeLink(alert);
  const severity = badge(formatEnum(alert.severity), alertTone(alert));
  return h("p", {}, h("strong", {}, h("bdi", {}, alertTitle(alert)), link && [" in ", link]), " ", severity);
}

function placeLink({ location, origin }) {
  if (origin?.id.startsWith("area:")) return h("a", { href: areaHref(origin) }, h("bdi", {}, origin.name));
  return location && locationLink(location);
}

function alertDetails(alert) {
  const { kind, description, instruction } = alert;
  const fullText = [h("summary", {}, "The warning in full"), h("p", { class: "prose" }, description)];
  return [
    instruction && h("p", { class: "prose" }, instruction),
    kind === "OFFICIAL" && description && h("details", {}, fullText),
    alertTimesAndSource(alert),
  ];
}

/** Without a `location`, the times are in the browser's time zone. */
export function alertTimesAndSource({ startsAt, endsAt, source, location }) {
  const format = (time) => formatTime(time, location?.timeZone, ALERT_TIME_FORMAT);
  return h("small", {}, `From ${format(startsAt)}`, endsAt && ` until ${format(endsAt)}`, ` · ${source}`);
}

/**
 * Shows a toast, on any page, for each alert of the user's rules, areas and subscriptions that is new or has
 * become more severe. In the demo, it does the same for the simulated locations. Returns whether the user's
 * alerts cannot be watched at the moment.
 */
export function announceAlerts() {
  const content = (alert) => [
    alertHeading(alert, true),
    h("p", {}, withLatestHeadlines([alert]).map(headlineOf)),
  ];
  const listeners = {
    onNews: (alert) => toast(() => content(alert), { key: alert.id, tone: alertTone(alert) }),
    onEnd: (alert) => dismissToast(alert.id),
  };
  if (state.demo) watchAlertNews({ ids: state.demo.places, ...listeners });
  return Boolean(me() && watchAlertNews(listeners).error);
}
