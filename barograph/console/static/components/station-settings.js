// What an operator sees after adding a station: its key, the settings for its firmware, and its first
// reading.

import { query } from "../store/queries.js";
import { h } from "../ui/dom.js";
import { stationName } from "../ui/labels.js";
import { stationHref, statList } from "../ui/layout.js";
import { whenLoaded } from "../ui/states.js";
import { SECOND, timeAgo } from "../ui/time.js";
import { currentUnits, formatMeasurement, sensorUnit } from "../ui/units.js";
import { copyable } from "./copy.js";
import { isStale } from "./current-conditions.js";
import { firmwareSettings } from "./firmware-settings.js";
import { setupStep, warning } from "./setup-fields.js";
import { forgetKey, newKeyButton } from "./station-keys.js";

const READING_QUERY = `query FirstReading($id: ID!) {
  station(id: $id) { revoked sensors { name label value unit time } }
}`;
const POLL_EVERY = 2 * SECOND;
const MAIN_SENSORS = ["temperature", "humidity", "pressure", "windSpeed"];
const MAX_SENSORS = 6;

/** The argument is the result of `issuedKey`. */
export function stationSettings({ station, key, previousTime }) {
  function finish() {
    if (confirm(`Hide the key of “${station.code}”? It keeps working, but cannot be shown again.`))
      forgetKey();
  }

  return [
    setupStep(
      `The key of ${stationName(station)}`,
      // The focus moves here from the button that asked for the key.
      h("div", { key, tabindex: -1, onmount: focusIfLost }, copyable("the key", key)),
      h(
        "small",
        {},
        "The station sends this secret with every reading. The server cannot show it again, and this tab ",
        "keeps it only until you close the tab, sign out or choose Done.",
      ),
    ),
    setupStep("Settings", firmwareSettings(station.code, key)),
    setupStep("First reading", firstReading(station, previousTime)),
    h(
      "div",
      { class: "row wrap" },
      h("button", { onclick: finish }, "Done"),
      newKeyButton(station),
      h("small", {}, "Done hides the key, and lets you add another station."),
    ),
  ];
}

function focusIfLost(element) {
  if (document.activeElement.contains(element)) element.focus();
}

function firstReading(station, previousTime) {
  const result = query(READING_QUERY, { id: station.code }, { refreshMs: POLL_EVERY, topic: "stations" });

  function view({ station: found }) {
    if (!found) return warning("This station no longer exists.", "Choose Done, and add it again.");
    if (found.revoked) return warning("This station has been revoked.", "Get a new key to use it again.");
    // Imported history, and readings that were sent with an earlier key, do not show that the settings work.
    const isNew = (sensor) => !isStale(sensor) && !(Date.parse(sensor.time) <= Date.parse(previousTime));
    const sensors = found.sensors.filter(isNew);
    const status = sensors.length > 0 ? "A reading has arrived." : "Waiting for a reading…";
    return h(
      "div",
      { class: "help" },
      h("p", { role: "status" }, h("strong", {}, status)),
      sensors.length > 0 ? readingView(sensors) : h("p", { class: "muted" }, waitingHelp(found.sensors)),
      h(
        "p",
        {},
        h(
          "a",
          { class: sensors.length > 0 && "button primary", href: stationHref(station) },
          "Open the station’s page",
        ),
      ),
    );
  }

  return whenLoaded(result, view);
}

function waitingHelp(oldSensors) {
  return [
    oldSensors.length > 0 && `The station’s latest values are from ${timeAgo(newestTime(oldSensors))}. `,
    "The next upload will show here by itself. If none comes within a few minutes, check the settings, and ",
    "that no firewall blocks the port.",
  ];
}

function readingView(sensors) {
  const rank = ({ name }) => (MAIN_SENSORS.includes(name) ? MAIN_SENSORS.indexOf(name) : MAIN_SENSORS.length);
  const shown = sensors.toSorted((a, b) => rank(a) - rank(b)).slice(0, MAX_SENSORS);
  const stat = (sensor) => [
    sensor.label,
    formatMeasurement(sensor.value, sensorUnit(sensor, currentUnits())),
  ];
  const rest = sensors.length > shown.length && ` The station’s page has all ${sensors.length} sensors.`;
  return [statList(shown.map(stat)), h("small", {}, `Measured ${timeAgo(newestTime(sensors))}.`, rest)];
}

function newestTime(sensors) {
  return Math.max(...sensors.map(({ time }) => Date.parse(time)));
}
