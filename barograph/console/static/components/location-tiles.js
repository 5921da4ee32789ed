// A grid of location tiles. Each tile shows the live temperature, a sparkline of the last 24 hours, and the
// most severe active alert.

import { fetchLocations, LOCATION_FIELDS, READING_FIELDS } from "../api/locations.js";
import { addNearestTowns } from "../api/points.js";
import { toPoints } from "../charts/marks.js";
import { sparkline } from "../charts/sparkline.js";
import { activeAlerts } from "../store/alerts.js";
import { load } from "../store/resources.js";
import { currentReading } from "../store/weather.js";
import { h, memoize } from "../ui/dom.js";
import { conditionIcon } from "../ui/icons.js";
import { formatEnum, locationTitle } from "../ui/labels.js";
import { badge, locationHref } from "../ui/layout.js";
import { whenLoaded } from "../ui/states.js";
import { DAY, formatTime, MINUTE, recentRange, TIME_FORMAT, timeAgo } from "../ui/time.js";
import { currentUnits, formatDegrees, METRIC } from "../ui/units.js";
import { alertsErrorView, alertTitle, alertTone } from "./alerts.js";
import { isStale } from "./current-conditions.js";

const FIELDS = `${LOCATION_FIELDS} current { ${READING_FIELDS} }
  series(from: $from, to: $to) { time temperature }`;

/** Shows up to 100 locations. `name` tells this grid from the others on the page. */
export function locationTiles(name, ids) {
  async function fetchTiles(signal) {
    const timeRange = recentRange(DAY);
    // With `partial`, the tiles are shown even if some fields fail.
    const locations = await fetchLocations("Tiles", ids, FIELDS, {
      variables: timeRange,
      signal,
      partial: true,
    });
    await addNearestTowns(locations, signal);
    const isIncomplete = locations.some(({ series }) => series === null);
    return { timeRange, locations, isIncomplete };
  }

  const refreshMs = ({ isIncomplete }) => (isIncomplete ? MINUTE : 10 * MINUTE);
  const result = load(`tiles ${name}`, fetchTiles, { refreshMs, reloadOn: ids.join(" ") });
  return whenLoaded(result, ({ timeRange, locations }) => {
    const shown = locations.filter(({ id }) => ids.includes(id));
    const { data: alerts, error } = activeAlerts(shown.map(({ id }) => id));
    // The active alerts are in order of severity.
    const worstAlert = ({ id }) => alerts?.find(({ location }) => location?.id === id);
    return [
      h(
        "div",
        { class: "tiles" },
        shown.map((location) => tile(location, worstAlert(location), timeRange)),
      ),
      error && h("div", { class: "more" }, alertsErrorView(error)),
    ];
  });
}

function tile(location, alert, timeRange) {
  const reading = currentReading(location, location.current);
  const localTime = formatTime(Date.now(), location.timeZone, TIME_FORMAT);
  return h(
    "a",
    { key: location.id, class: "tile", href: locationHref(location) },
    h(
      "span",
      { class: "space-between" },
      h("strong", {}, locationTitle(location)),
      h("small", {}, localTime),
    ),
    h(
      "span",
      { class: "now" },
      formatDegrees(reading?.temperature, currentUnits()),
      reading?.condition && conditionIcon(reading),
    ),
    h(
      "span",
      { class: "status" },
      alert ? badge(alertTitle(alert), alertTone(alert)) : h("small", {}, caption(reading)),
    ),
    temperatureSparkline(location, timeRange),
  );
}

function caption(reading) {
  if (!reading) return "No readings";
  return isStale(reading) ? timeAgo(reading.time) : reading.condition && formatEnum(reading.condition);
}

const temperatureSparkline = memoize(({ series }, timeRange) =>
  sparkline(toPoints(series ?? [], "temperature"), {
    ...timeRange,
    minRange: METRIC.temperature.minRange,
    tone: "warm",
    label: "Temperature over the last day",
  }),
);
