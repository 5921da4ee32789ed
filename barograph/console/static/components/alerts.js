// Components that display weather alerts: a live list of the active ones, and toasts for new ones.

import { watchActiveAlerts, watchAlertEvents } from "../api/alerts.js";
import { h, setChildren } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { formatEnum } from "../ui/labels.js";
import { badge, locationLink } from "../ui/layout.js";
import { errorView, loadingIndicator } from "../ui/states.js";
import { formatTime, WEEKDAY_TIME_FORMAT } from "../ui/time.js";
import { toast } from "../ui/toasts.js";

/** `event` is an official warning's name, such as "Tornado Warning". Other alerts have only a `kind`. */
export function alertTitle({ event, kind }) {
  return event ?? formatEnum(kind);
}

/**
 * A list of the active alerts at the locations `ids`, which updates itself. `emptyState` is shown while there
 * are none. `isBrief` leaves out each alert's instructions, description and times.
 */
export function liveAlerts(ids, { signal }, { emptyState, isBrief = false }) {
  const element = h("div", { class: "alerts" }, emptyState && loadingIndicator());
  // Reuse the element of an unchanged alert, so that it keeps the focus and any text selection.
  const elementsByAlert = new WeakMap();
  const elementFor = (alert) =>
    elementsByAlert.get(alert) ??
    elementsByAlert.set(alert, alertItem(alert, { isBrief, showLocation: ids.length > 1 })).get(alert);

  function onChange(alerts) {
    const nextChildren = alerts.length > 0 ? alerts.map(elementFor) : [emptyState].filter(Boolean);
    for (const child of [...element.children]) if (!nextChildren.includes(child)) child.remove();
    nextChildren.forEach((child, index) => {
      if (element.children[index] !== child) element.insertBefore(child, element.children[index] ?? null);
    });
  }

  function onError(error) {
    const view = alertsErrorView(error);
    // A retry that fails in the same way must not make a screen reader announce the error again.
    if (view.textContent !== element.textContent) setChildren(element, view);
  }

  watchActiveAlerts({ ids, signal, onChange, onError });
  return element;
}

/** An empty list of alerts would be read as calm weather, so a failure says that it is not known. */
export function alertsErrorView(error) {
  return errorView(error, null, "Alerts could not be checked, so a warning may be in force.");
}

function alertItem(alert, { isBrief, showLocation }) {
  // A tone is the CSS class that sets an element's colour.
  const tone = alert.severity.toLowerCase();
  const locationSuffix = showLocation && alert.location && [" in ", locationLink(alert.location)];
  return h(
    "article",
    { class: `alert ${tone}` },
    icon("warning"),
    h(
      "div",
      {},
      h(
        "p",
        {},
        h("strong", {}, alertTitle(alert), locationSuffix),
        " ",
        badge(formatEnum(alert.severity), tone),
      ),
      h("p", {}, alert.headline),
      !isBrief && alertDetails(alert),
    ),
  );
}

function alertDetails({ kind, description, instruction, source, startsAt, endsAt, location }) {
  const formatLocal = (time) =>
    formatTime(time, location?.timeZone, { ...WEEKDAY_TIME_FORMAT, timeZoneName: "short" });
  const fullText = [h("summary", {}, "The warning in full"), h("p", { class: "prose" }, description)];
  return [
    instruction && h("p", { class: "prose" }, instruction),
    kind === "OFFICIAL" && description && h("details", {}, fullText),
    h(
      "small",
      {},
      `From ${formatLocal(startsAt)}`,
      endsAt && ` until ${formatLocal(endsAt)}`,
      ` · ${source}`,
    ),
  ];
}

/**
 * Shows a toast, on any page, for each new alert that the signed-in user (`me`) subscribes to. In demo mode,
 * it also shows those at the demo's locations (`demo.places`).
 */
export function showAlertToasts({ me, demo, signal }) {
  if (me) watchAlertEvents({ signal, onEvent: toastIfRaised });
  if (demo) watchAlertEvents({ ids: demo.places, signal, onEvent: toastIfRaised });
}

function toastIfRaised({ change, alert }) {
  if (change !== "RAISED") return;
  const title = h("strong", {}, alertTitle(alert), alert.location && [" in ", locationLink(alert.location)]);
  toast([title, h("p", {}, alert.headline)], { key: alert.id, tone: alert.severity.toLowerCase() });
}
