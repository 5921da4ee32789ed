// The demo's storm banner. It shows where and when the simulated storm arrives, a live chart of pressure and
// wind, and the alerts that the storm raises.

import { fetchDemo, startStorm } from "../api/demo.js";
import { fetchLocation, LOCATION_FIELDS, watchConditions } from "../api/locations.js";
import { asyncButton } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { badge, locationLink } from "../ui/layout.js";
import { asyncView } from "../ui/states.js";
import { delay, MINUTE, runEvery, SECOND } from "../ui/time.js";
import { liveAlerts } from "./alerts.js";
import { readingStats } from "./current-conditions.js";
import { liveChart } from "./live-chart.js";

const EXPLANATION = `Watch the pressure. Once it has fallen by 3\u00a0hPa, Barograph raises an alert here,
  and asks the station to report every second instead of every minute.`;

export function stormWatch(app) {
  const { signal } = app;
  const view = asyncView({
    signal,
    async load() {
      const storm = await fetchFeaturedStorm(signal);
      // `storm.place` is the id of the storm's location.
      return { storm, location: await fetchLocation("StormPlace", storm.place, LOCATION_FIELDS, { signal }) };
    },
    render({ storm, location }, renderSignal) {
      const context = { ...app, signal: renderSignal };
      const reloadTimer = setTimeout(
        view.reload,
        Math.max(Date.parse(storm.endsAt) - Date.now(), 5 * SECOND),
      );
      renderSignal.addEventListener("abort", () => clearTimeout(reloadTimer));
      return h(
        "div",
        { class: "storm" },
        summary(storm, location, context, view.reload),
        liveChart(location, context),
      );
    },
  });
  return h("section", { class: "card dark", "aria-label": "Storm watch" }, view);
}

/**
 * Returns the storm that started most recently, or else the next one. If there is none, it polls: the demo
 * schedules a new storm within a second after the last one ends.
 */
async function fetchFeaturedStorm(signal) {
  for (;;) {
    const { storms } = await fetchDemo(signal);
    storms.sort((a, b) => Date.parse(a.startsAt) - Date.parse(b.startsAt));
    const storm = storms.findLast(({ startsAt }) => Date.parse(startsAt) <= Date.now()) ?? storms[0];
    if (storm) return storm;
    await delay(SECOND);
  }
}

function summary(storm, location, app, reload) {
  const [arrivalText, stats] = [h("span", {}), h("div", {})];
  // `isInteractive` is false if this visitor may only watch the demo.
  const startNowButton =
    app.demo.isInteractive && asyncButton("Bring it on now", () => startStorm(location.id).then(reload));
  runEvery(SECOND, app.signal, () => {
    const remainingMs = Date.parse(storm.startsAt) - Date.now();
    setChildren(
      arrivalText,
      remainingMs > 0 ? `In ${formatCountdown(remainingMs)}, a storm reaches ` : "The storm has reached ",
    );
    if (startNowButton) startNowButton.hidden = remainingMs <= 0;
  });
  watchConditions(location.id, app, (reading) =>
    setChildren(stats, readingStats(reading, app.units, ["Pressure", "Gusts", "Temperature"])),
  );
  const emptyState = h("p", { class: "muted" }, EXPLANATION);
  return h(
    "div",
    { class: "stack" },
    h("p", {}, badge("Live", "live"), " ", badge("Simulated")),
    h("h2", {}, arrivalText, locationLink(location)),
    stats,
    liveAlerts([location.id], app, { emptyState, isBrief: true }),
    startNowButton && h("p", {}, startNowButton),
  );
}

function formatCountdown(ms) {
  const roundedMs = Math.ceil(ms / SECOND) * SECOND;
  return `${Math.floor(roundedMs / MINUTE)}:${String((roundedMs % MINUTE) / SECOND).padStart(2, "0")}`;
}
