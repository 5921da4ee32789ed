// A grid of location tiles. Each tile shows the live temperature, a sparkline of the last 24 hours, and the
// most severe active alert.

import { watchActiveAlerts } from "../api/alerts.js";
import {
  fetchLocations,
  hasValues,
  LOCATION_FIELDS,
  READING_FIELDS,
  watchConditions,
} from "../api/locations.js";
import { addNearestTowns } from "../api/points.js";
import { toPoints } from "../charts/marks.js";
import { sparkline } from "../charts/sparkline.js";
import { h, setChildren } from "../ui/dom.js";
import { conditionIcon } from "../ui/icons.js";
import { formatEnum, locationTitle } from "../ui/labels.js";
import { badge, locationHref } from "../ui/layout.js";
import { asyncView } from "../ui/states.js";
import { DAY, formatTime, MINUTE, recentRange, runEvery, SECOND, TIME_FORMAT, timeAgo } from "../ui/time.js";
import { formatDegrees } from "../ui/units.js";
import { alertsErrorView, alertTitle } from "./alerts.js";
import { isStale } from "./current-conditions.js";

const FIELDS = `${LOCATION_FIELDS} current(units: $units) { ${READING_FIELDS} }
  series(from: $from, to: $to, units: $units) { time temperature }`;

/** `fetchIds` returns the ids of up to 100 locations, directly or as a promise. */
export function locationTiles(fetchIds, { units, signal }, emptyState) {
  return asyncView({
    signal,
    refreshMs: 10 * MINUTE,
    async load() {
      const timeRange = recentRange(DAY);
      // With `partial`, the tiles are shown even if some fields fail.
      const options = { variables: { ...timeRange, units: units.name }, signal, partial: true };
      const locations = await fetchLocations("Tiles", await fetchIds(), FIELDS, options);
      await addNearestTowns(locations, signal);
      return { timeRange, locations };
    },
    render({ timeRange, locations }, renderSignal) {
      if (locations.length === 0) return emptyState;
      const tiles = new Map(
        locations.map((location) => [
          location.id,
          tile(location, timeRange, { units, signal: renderSignal }),
        ]),
      );
      const alertsFailure = h("div", { class: "more" });
      // The active alerts arrive most severe first.
      function onChange(alerts) {
        setChildren(alertsFailure);
        tiles.forEach((element, id) => element.showAlert(alerts.find(({ location }) => location?.id === id)));
      }
      const onError = (error) =>
        alertsFailure.firstChild || setChildren(alertsFailure, alertsErrorView(error));
      watchActiveAlerts({ ids: [...tiles.keys()], signal: renderSignal, onChange, onError });
      return [h("div", { class: "tiles" }, [...tiles.values()]), alertsFailure];
    },
  });
}

function caption(reading) {
  if (!reading || !hasValues(reading)) return "No readings";
  return isStale(reading) ? timeAgo(reading.time) : reading.condition && formatEnum(reading.condition);
}

function tile(location, timeRange, { units, signal }) {
  const [clock, temperature, condition, alertBadge] = [
    h("small", {}),
    h("span", { class: "now" }),
    h("small", {}),
    h("span", {}),
  ];
  const sparklineOptions = {
    ...timeRange,
    minRange: units.temperature.minRange, // The least that the axis spans, so that small changes look small.
    tone: "warm", // The CSS class that colours the line.
    label: "Temperature over the last day",
  };
  const element = h(
    "a",
    { class: "tile", href: locationHref(location) },
    h("span", { class: "space-between" }, h("strong", {}, locationTitle(location)), clock),
    temperature,
    h("span", { class: "space-between status" }, condition, alertBadge),
    sparkline(toPoints(location.series ?? [], "temperature"), sparklineOptions),
  );

  function showReading(reading) {
    setChildren(
      temperature,
      formatDegrees(reading?.temperature),
      reading?.condition && conditionIcon(reading),
    );
    setChildren(condition, caption(reading));
  }

  element.showAlert = (alert) => {
    setChildren(alertBadge, alert && badge(alertTitle(alert), alert.severity.toLowerCase()));
    condition.hidden = Boolean(alert);
  };
  showReading(location.current);
  watchConditions(location.id, { units, signal }, showReading);
  runEvery(10 * SECOND, signal, () =>
    setChildren(clock, formatTime(Date.now(), location.timeZone, TIME_FORMAT)),
  );
  return element;
}
