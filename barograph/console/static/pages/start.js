// The first-run page, which offers three ways to get weather into the server: providers, a station or a file.
// It is also the home page until the server has weather.

import { copyableCommand } from "../components/copy.js";
import { importCommands } from "../components/import-commands.js";
import { operatorSignIn } from "../components/operator-sign-in.js";
import { serveCommand } from "../components/serve-command.js";
import { stationForm } from "../components/station-form.js";
import { issuedKey } from "../components/station-keys.js";
import { stationSettings } from "../components/station-settings.js";
import { fetchesWeather, watchForRestart, weatherPresence } from "../components/weather-sources.js";
import { viewState } from "../store/resources.js";
import { href } from "../store/route.js";
import { choice, choose, state } from "../store/state.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { card, setTitle } from "../ui/layout.js";

const PATHS = {
  live: {
    title: "Get real weather",
    summary: "Forecasts and warnings for any place, from free providers.",
    iconName: "RAIN",
    view: livePath,
  },
  station: {
    title: "Connect a station",
    summary: "Ecowitt, Ambient Weather, WeeWX or one that you built.",
    iconName: "locate",
    view: stationPath,
  },
  import: {
    title: "Import history",
    summary: "Years of past readings, from a CSV file.",
    iconName: "clock",
    view: importPath,
  },
};

export function startPage() {
  return firstRunPage(h("a", { class: "button primary", href: href("") }, "See the weather"));
}

/** `leaveButton` is shown once the server has weather, and leads to the usual home page. */
export function firstRunPage(leaveButton) {
  const presence = weatherPresence();
  const { error } = watchForRestart();
  const visit = viewState("first run", { wasEmpty: false });
  visit.wasEmpty ||= presence.data === false;
  const chosen = choice("first-run path", "station");
  setTitle("Get started");
  return h(
    "div",
    { class: "stack first-run" },
    h(
      "section",
      { class: "card dark", "aria-label": "Welcome" },
      h("h1", {}, visit.wasEmpty ? "Welcome to Barograph" : "Add weather"),
      h(
        "div",
        { class: "space-between wrap" },
        h(
          "p",
          { class: "muted", role: "status" },
          statusText(presence.data, error ?? presence.error, visit.wasEmpty),
        ),
        visit.wasEmpty && presence.data && leaveButton,
      ),
    ),
    h(
      "div",
      { class: "paths", role: "radiogroup", "aria-label": "Source of weather" },
      Object.entries(PATHS).map(([name, path]) => pathOption(name, path, name === chosen)),
    ),
    card(PATHS[chosen].title, h("div", { class: "stack" }, PATHS[chosen].view())),
    h(
      "p",
      { class: "muted command-help" },
      "If the terminal does not find ",
      h("code", {}, "barograph"),
      ", first run ",
      h("code", {}, "source .venv/bin/activate"),
      " in Barograph’s folder. If you gave the server settings such as BAROGRAPH_DATA, set them in that ",
      "terminal too.",
    ),
  );
}

/** Makes the first-run page show its station path. */
export function chooseStationPath() {
  choose("first-run path", "station");
}

function statusText(hasWeather, error, wasEmpty) {
  if (error) return `${error.message} This page keeps trying.`;
  if (hasWeather && wasEmpty)
    return fetchesWeather() ? "This server now fetches real weather." : "The first weather has arrived.";
  if (wasEmpty) return "This server has no weather yet. Choose a source. You can add the others later.";
  return "A server can use any of these sources, or all of them.";
}

function pathOption(name, { title, summary, iconName }, checked) {
  const radio = h("input", {
    type: "radio",
    name: "first-run-path",
    checked,
    onchange: () => choose("first-run path", name),
  });
  return h(
    "label",
    { class: "card" },
    radio,
    icon(iconName),
    h("strong", {}, title),
    h("small", {}, summary),
  );
}

function livePath() {
  if (state.setup.isLive) {
    const focusSearch = () => document.getElementById("search").focus();
    return [
      h("p", {}, "Real weather is on. Search for any town, airport or coordinates."),
      h("p", {}, h("button", { class: "primary", onclick: focusSearch }, "Find a place")),
    ];
  }
  return [
    h(
      "p",
      {},
      state.demo
        ? "Stop the demo with Ctrl-C, and start a real server:"
        : "Stop the server with Ctrl-C, and start it again like this, with any other flags that you use:",
    ),
    copyableCommand("the command for real weather", ...serveCommand({ isLive: true })),
    h(
      "p",
      { class: "muted" },
      "It needs no account or key. The server then sends the coordinates of the places that people look up ",
      "to providers such as Open-Meteo, whose free service is for non-commercial use.",
    ),
  ];
}

function stationPath() {
  if (state.demo) return demoHelp();
  if (!state.session.isOperator) return operatorSignIn();
  const issued = issuedKey();
  return h("div", { key: Boolean(issued), class: "stack" }, issued ? stationSettings(issued) : stationForm());
}

function importPath() {
  if (state.demo) return demoHelp();
  return importCommands();
}

/** A station that is not simulated would make the demo read-only at its next start. */
function demoHelp() {
  return [
    h(
      "p",
      {},
      "The demo has a database of its own, for simulated weather only. To add your own readings, stop it ",
      "with Ctrl-C, and start a real server:",
    ),
    copyableCommand("the command for a real server", ...serveCommand()),
  ];
}
