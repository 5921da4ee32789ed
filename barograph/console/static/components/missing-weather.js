// Explains why weather is missing, and gives the commands that add it.

import { h, setChildren } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { command } from "../ui/layout.js";

const EXAMPLE_STATION = "my-station";
const PROBLEMS = {
  OVER_QUOTA: [
    "The forecast quota is used up.",
    "The provider limits how often this server may fetch, and the server limits each visitor’s share.",
  ],
  PROVIDER_FAILING: ["The forecast provider is failing.", "The server’s last request to it did not succeed."],
};

/**
 * Says why the forecast is late, old or missing, and is empty while there is nothing to explain. `status`
 * comes from `watchForecastStatus`.
 */
export function forecastNotice(location, status, app) {
  const element = h("div", {});

  function content(name) {
    if (name === "PENDING") return notice("minor", "clock", h("p", {}, "Fetching the forecast…"));
    // A station's page is not empty without a forecast, so there the daily forecast's card explains instead.
    if (name === "NO_PROVIDER" && !location.stations?.length)
      return h("div", { class: "card help" }, noProviderHelp(app), !app.demo && otherSources(location.id));
    if (!(name in PROBLEMS)) return null;
    const [title, cause] = PROBLEMS[name];
    return notice(
      "moderate",
      "warning",
      h("p", {}, h("strong", {}, title), " ", cause),
      h("p", {}, "This page shows the last forecast, if there was one, and tries again by itself."),
    );
  }

  const show = async () => setChildren(element, content(await status.get()));
  status.onChange(show);
  show();
  return h(
    "section",
    { class: "hide-if-empty", "aria-label": "Forecast status", "aria-live": "polite" },
    element,
  );
}

/** `tone` is the CSS class that colours the notice. */
function notice(tone, iconName, ...content) {
  return h("div", { class: `notice ${tone}` }, icon(iconName), h("div", {}, content));
}

export function noProviderHelp({ demo, setup }) {
  const explain = (reason, ...remedy) => h("p", {}, h("strong", {}, reason), " ", remedy);
  if (setup.isLive)
    return explain(
      "This server has no forecast provider.",
      "Add ",
      h("code", {}, "open-meteo"),
      " to its BAROGRAPH_PROVIDERS setting, and restart it.",
    );
  return [
    demo
      ? explain(
          ["The demo simulates weather only at ", h("a", { href: "#/" }, "its own places"), "."],
          "For real weather anywhere, stop the demo and run:",
        )
      : explain(
          "No provider is set up to forecast this place.",
          "For real weather anywhere, stop the server and start it with:",
        ),
    liveCommand(),
  ];
}

export function liveCommand() {
  return command("barograph", "serve", "--live");
}

/** The ways to add weather without a provider. The commands put a station at the location `locationId`. */
export function otherSources(locationId) {
  return h(
    "details",
    {},
    h("summary", {}, "Or add your own readings"),
    h(
      "div",
      { class: "help" },
      h(
        "p",
        {},
        "To connect a weather station, register it. This prints the key that it sends readings with:",
      ),
      command("barograph", "station", "add", EXAMPLE_STATION, "--location", locationId),
      h("p", {}, "You can then also import a file of its past readings:"),
      command("barograph", "import", "readings.csv", "--format", "csv", "--station", EXAMPLE_STATION),
    ),
  );
}

/** `firstDate` is the first day to fill, as YYYY-MM-DD. */
export function backfillHelp({ id }, firstDate) {
  return [
    h("p", {}, "To fill them with modelled weather from Open-Meteo’s archive, run this on the server:"),
    command("barograph", "backfill", id, "--from", firstDate),
  ];
}
