// The header of every page: search, navigation, the unit menu, the account button, and the banners that say
// when live updates are interrupted, the session has ended, or the browser's storage fails.

import { allActiveAlerts, subscribedIds } from "../store/alerts.js";
import { route } from "../store/route.js";
import { changeUnits, dismissEndedSession } from "../store/session.js";
import { isStorageFailing, me, state } from "../store/state.js";
import { selectMenu } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { displayName } from "../ui/labels.js";
import { badge } from "../ui/layout.js";
import { currentUnits, UNIT_SYSTEMS } from "../ui/units.js";
import { alertTone } from "./alerts.js";
import { searchBox } from "./search.js";
import { signInButton } from "./sign-in.js";

export function header({ areAlertsFailing }) {
  const focusContent = () => document.querySelector("main").focus();
  const bar = h(
    "div",
    { class: "bar" },
    h(
      "a",
      { class: "brand", href: "#/" },
      h("img", { src: "console/icon.svg", alt: "" }),
      h("span", {}, "Barograph"),
    ),
    searchBox(),
    navigation(),
    h("div", { class: "user-controls" }, unitMenu(), accountButton()),
  );
  return [
    h("button", { class: "skip", onclick: focusContent }, "Skip to content"),
    bar,
    banner(
      state.isOffline
        ? "Live updates are interrupted. Reconnecting…"
        : areAlertsFailing && "Your alerts cannot be checked, so a warning may be in force. Trying again…",
    ),
    banner(state.session.hasEnded && sessionEndedNotice()),
    banner(
      isStorageFailing() &&
        "The browser’s storage is full or blocked, so a reload may lose drafts or sign you out.",
    ),
  ];
}

/** An empty banner stays in the page, so that screen readers announce the text that it gets. */
function banner(content) {
  return h("div", { class: "banner", role: "status" }, content);
}

function unitMenu() {
  return selectMenu({
    id: "units",
    "aria-label": "Units",
    options: UNIT_SYSTEMS.map(({ name, temperature, speed }) => [
      name,
      `${temperature.symbol}, ${speed.symbol}`,
    ]),
    selected: currentUnits().name,
    onChange: changeUnits,
  });
}

function navigation() {
  const link = (name, ...content) =>
    h("a", { href: `#/${name}`, "aria-current": name === route().name && "page" }, content);
  return h(
    "nav",
    { "aria-label": "Pages" },
    link("", "Places"),
    link("map", "Map"),
    link("alerts", "Alerts", alertCount()),
    link("feed", "Feed"),
    state.session.isOperator && link("operations", "Operations"),
  );
}

/** Counts the alerts of the user's rules, areas and subscriptions, in the colour of the most severe. */
function alertCount() {
  const alerts = allActiveAlerts(subscribedIds()).data ?? [];
  const label = [alerts.length, h("span", { class: "visually-hidden" }, " in force")];
  return alerts.length > 0 && [" ", badge(label, alertTone(alerts[0]))];
}

function accountButton() {
  if (!me()) return signInButton("Sign in", { id: "account" });
  return h("a", { id: "account", class: "button", href: "#/account" }, h("bdi", {}, displayName(me())));
}

function sessionEndedNotice() {
  return [
    h("span", {}, h("strong", {}, "Your session has ended."), " This page no longer announces your alerts."),
    signInButton("Sign in again", { prefersProvider: true }),
    h("button", { class: "plain", "aria-label": "Stay signed out", onclick: dismissEndedSession }, "×"),
  ];
}
