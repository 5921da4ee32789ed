// A live chart of the last five minutes of pressure and wind, redrawn as readings arrive.

import { hasValues } from "../api/locations.js";
import { chart } from "../charts/chart.js";
import { area, line, toPoints } from "../charts/marks.js";
import { clock } from "../store/resources.js";
import { liveReadings, locationQuery } from "../store/weather.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { MINUTE, recentRange, SECOND, TIME_FORMAT } from "../ui/time.js";
import { currentUnits } from "../ui/units.js";

const WINDOW_MS = 5 * MINUTE;
// Readings further apart than this are not joined by a line.
const MAX_GAP_MS = 2 * MINUTE;
const FIELDS = "series(from: $from, to: $to, step: RAW) { time pressure windSpeed windGust source }";

export function liveChart(location) {
  const live = liveReadings(location);
  const variables = () => recentRange(WINDOW_MS, MINUTE);
  const stored = locationQuery("Trace", location, FIELDS, { variables, reloadOn: live.deletions });
  return whenLoaded(stored, ({ series }) => {
    const readings = mergeReadings(series, live.data);
    // The station's clock may be slightly ahead of the browser's, so the chart extends to the latest reading.
    const to = Math.max(clock(SECOND), Date.parse(readings.at(-1)?.time ?? 0));
    // Readings just before the window are kept, so that the line can start at the chart's edge.
    const recent = readings.filter(({ time }) => Date.parse(time) >= to - WINDOW_MS - MAX_GAP_MS);
    const panels = buildPanels(fromBusiestSource(recent), to - WINDOW_MS, currentUnits());
    if (panels.every(({ series }) => series.every(({ points }) => points.length === 0)))
      return emptyMessage("No pressure or wind has been reported in the last 5 minutes.");
    return chart({
      label: `Pressure and wind in ${location.name}, last 5 minutes`,
      timeStyle: { ...TIME_FORMAT, second: "2-digit" },
      from: to - WINDOW_MS,
      to,
      zone: location.timeZone,
      panels,
    });
  });
}

/** Returns the stored readings that have not been deleted since, followed by those that arrived later. */
function mergeReadings(stored, live) {
  const latest = live.at(-1);
  if (!latest) return stored;
  // A reading without values means that its source (a station or provider) has no recent readings left.
  if (!hasValues(latest)) return stored.filter(({ source }) => source !== latest.source);
  const older = stored.filter(({ time }) => Date.parse(time) < Date.parse(latest.time));
  const storedUntil = Date.parse(older.at(-1)?.time ?? 0);
  return [...older, ...live.filter(({ time }) => Date.parse(time) > storedUntil)];
}

/**
 * Keeps only the readings of the source that has the most. Two barometers never agree exactly, so one line
 * through both would show pressure changes that did not happen.
 */
function fromBusiestSource(readings) {
  const bySource = Map.groupBy(readings, ({ source }) => source);
  return [...bySource.values()].reduce(
    (largest, group) => (group.length > largest.length ? group : largest),
    [],
  );
}

function buildPanels(readings, from, units) {
  // `mark` is the function that draws the series, and `tone` is the CSS class that colours it.
  const series = (name, field, mark, tone) => {
    return { name, mark, tone, maxGap: MAX_GAP_MS, points: clipToStart(toPoints(readings, field), from) };
  };
  const wind = [series("Gusts", "windGust", line, "gust"), series("Wind", "windSpeed", area, "wind")];
  return [
    {
      title: "Pressure",
      unit: units.pressure,
      height: 120,
      series: [series("Pressure", "pressure", area, "pressure")],
    },
    { title: "Wind", unit: units.speed, height: 76, fromZero: true, series: wind },
  ];
}

/**
 * Removes the points before `from`, but moves the last of them to `from`, so that the line starts at the
 * chart's edge. The moved point is marked `isConnector`, so that the legend does not show it as a reading.
 */
function clipToStart(points, from) {
  const before = points.findLast(({ time }) => time < from);
  const within = points.filter(({ time }) => time >= from);
  return before && within.length > 0 ? [{ ...before, time: from, isConnector: true }, ...within] : within;
}
