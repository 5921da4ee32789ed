// Explains why weather is missing, and gives the commands that add it.

import { href } from "../store/route.js";
import { state } from "../store/state.js";
import { forecastStatus } from "../store/weather.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { command } from "../ui/layout.js";
import { serveCommand } from "./serve-command.js";

export const EXAMPLE_STATION = "my-station";
const PROBLEMS = {
  OVER_QUOTA: [
    "The forecast quota is used up.",
    "The provider limits how often this server may fetch, and the server limits each visitor’s share.",
  ],
  PROVIDER_FAILING: ["The forecast provider is failing.", "The server’s last request to it did not succeed."],
};

/** Says why the forecast is late, old or missing, and is empty while there is nothing to explain. */
export function forecastNotice(location) {
  function content(name) {
    if (name === "PENDING") return notice("minor", "clock", h("p", {}, "Fetching the forecast…"));
    // A station's page is not empty without a forecast, so there the daily forecast's card explains instead.
    if (name === "NO_PROVIDER" && !location.stations?.length)
      return h("div", { class: "card help" }, noProviderHelp(), !state.demo && otherSources(location.id));
    if (!(name in PROBLEMS)) return null;
    const [title, cause] = PROBLEMS[name];
    return notice(
      "moderate",
      "warning",
      h("p", {}, h("strong", {}, title), " ", cause),
      h("p", {}, "This page shows the last forecast, if there was one, and tries again by itself."),
    );
  }

  return h(
    "section",
    { class: "hide-if-empty", "aria-label": "Forecast status", "aria-live": "polite" },
    h("div", {}, content(forecastStatus(location).status)),
  );
}

/** `tone` is the CSS class that colours the notice. */
export function notice(tone, iconName, ...content) {
  return h("div", { class: `notice ${tone}` }, icon(iconName), h("div", {}, content));
}

export function noProviderHelp() {
  const { demo, setup } = state;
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
    command(...serveCommand({ isLive: true })),
  ];
}

/** The ways to add weather without a provider. The commands put a station at the location `locationId`. */
function otherSources(locationId) {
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
      h(
        "p",
        {},
        h("a", { href: href("start") }, "Add weather"),
        " guides you through both, with each firmware’s settings.",
      ),
    ),
  );
}

/** The days to fill are given as YYYY-MM-DD. Without `lastDate`, they run to yesterday. */
export function backfillHelp({ id }, firstDate, lastDate) {
  return [
    h("p", {}, "To fill them with modelled weather from Open-Meteo’s archive, run this on the server:"),
    command("barograph", "backfill", id, "--from", firstDate, ...(lastDate ? ["--to", lastDate] : [])),
  ];
}
