// The demo's storm banner. It shows where and when the simulated storm arrives, a live chart of pressure and
// wind, and the alerts that the storm raises.

import { fetchDemo, startStorm } from "../api/demo.js";
import { fetchLocation, LOCATION_FIELDS } from "../api/locations.js";
import { activeAlerts } from "../store/alerts.js";
import { clock, load, reportChange } from "../store/resources.js";
import { state } from "../store/state.js";
import { currentReading } from "../store/weather.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { badge, locationLink } from "../ui/layout.js";
import { liveBadge, loadingIndicator, whenLoaded } from "../ui/states.js";
import { MINUTE, SECOND } from "../ui/time.js";
import { currentUnits } from "../ui/units.js";
import { alertList } from "./alerts.js";
import { readingStats } from "./current-conditions.js";
import { liveChart } from "./live-chart.js";

const EXPLANATION = `Watch the pressure. Once it has fallen by 3\u00a0hPa, Barograph raises an alert here,
  and asks the station to report every second instead of every minute.`;

export function stormWatch() {
  const featured = load("storm", fetchFeaturedStorm, { refreshMs: 5 * SECOND, topic: "storms" });
  const view = ({ storm, location }) =>
    storm
      ? h("div", { key: location.id, class: "storm" }, summary(storm, location), liveChart(location))
      : loadingIndicator();
  return h("section", { class: "card dark", "aria-label": "Storm watch" }, whenLoaded(featured, view));
}

/** A button that starts a storm at a location. It is left out if this visitor may only watch the demo. */
export function stormButton(label, { id }, onStarted) {
  const start = () =>
    startStorm(id)
      .then(() => reportChange("storms"))
      .then(onStarted);
  return state.demo.isInteractive && asyncButton(label, start);
}

/**
 * Returns the storm that started most recently, or else the next one, with its location. There is none for up
 * to a second after a storm has ended.
 */
async function fetchFeaturedStorm(signal) {
  const { storms } = await fetchDemo(signal);
  storms.sort((a, b) => Date.parse(a.startsAt) - Date.parse(b.startsAt));
  const storm = storms.findLast(({ startsAt }) => Date.parse(startsAt) <= Date.now()) ?? storms[0];
  // `storm.place` is the id of the storm's location.
  return {
    storm,
    location: storm && (await fetchLocation("StormPlace", storm.place, LOCATION_FIELDS, { signal })),
  };
}

function summary(storm, location) {
  const remainingMs = Date.parse(storm.startsAt) - clock(SECOND);
  const arrival =
    remainingMs > 0 ? `In ${formatCountdown(remainingMs)}, a storm reaches ` : "The storm has reached ";
  const reading = currentReading(location);
  const startNow = remainingMs > 0 && stormButton("Bring it on now", location);
  return h(
    "div",
    { class: "stack" },
    h("p", {}, liveBadge(), " ", badge("Simulated")),
    h("h2", {}, arrival, locationLink(location)),
    reading && readingStats(reading, currentUnits(), ["Pressure", "Gusts", "Temperature"]),
    alertList(activeAlerts([location.id]), {
      calmState: h("p", { class: "muted" }, EXPLANATION),
      isBrief: true,
    }),
    startNow && h("p", {}, startNow),
  );
}

function formatCountdown(ms) {
  const roundedMs = Math.ceil(ms / SECOND) * SECOND;
  return `${Math.floor(roundedMs / MINUTE)}:${String((roundedMs % MINUTE) / SECOND).padStart(2, "0")}`;
}
