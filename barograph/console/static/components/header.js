// The header of every page: search, navigation, the unit menu, the account button, and a banner that shows
// while live updates are interrupted.

import { signInToDemo } from "../api/demo.js";
import { connectionEvents } from "../api/subscriptions.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { displayName } from "../ui/labels.js";
import { UNIT_SYSTEMS } from "../ui/units.js";
import { searchBox } from "./search.js";

export function header(app, onUnitsChange) {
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
    searchBox(app),
    navigation(app),
    h("div", { class: "user-controls" }, unitMenu(app, onUnitsChange), accountButton(app)),
  );
  return [
    h("button", { class: "skip", onclick: focusContent }, "Skip to content"),
    bar,
    connectionBanner(app),
  ];
}

function unitMenu({ units }, onChange) {
  const option = ({ name, temperature, speed }) =>
    h("option", { value: name, selected: name === units.name }, `${temperature.symbol}, ${speed.symbol}`);
  const onchange = ({ target }) => onChange(target.value);
  return h("select", { id: "units", "aria-label": "Units", onchange }, UNIT_SYSTEMS.map(option));
}

/** An operator is an administrator of the installation. */
function navigation({ isOperator }) {
  const link = (href, text) => h("a", { href }, text);
  return h(
    "nav",
    { "aria-label": "Pages" },
    link("#/", "Places"),
    link("#/alerts", "Alerts"),
    link("#/feed", "Feed"),
    isOperator && link("#/operations", "Operations"),
  );
}

/**
 * `me` is the signed-in user, if there is one. `demo.isInteractive` is true if the server runs as a demo
 * that lets this visitor sign in with one click.
 */
function accountButton({ me, demo }) {
  if (me) return h("a", { id: "account", class: "button", href: "#/account" }, h("bdi", {}, displayName(me)));
  if (demo?.isInteractive) return asyncButton("Sign in", signInToDemo, { id: "account", class: "primary" });
  return h("a", { id: "account", class: "button primary", href: "#/account" }, "Sign in");
}

function connectionBanner({ signal }) {
  const banner = h("div", { class: "connection-banner", role: "status" });
  const show = ({ detail: isInterrupted }) => {
    const text = isInterrupted ? "Live updates are interrupted. Reconnecting…" : "";
    if (banner.textContent !== text) banner.textContent = text;
  };
  connectionEvents.addEventListener("change", show, { signal });
  return banner;
}
