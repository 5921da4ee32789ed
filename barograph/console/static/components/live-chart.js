// A live chart of the last five minutes of pressure and wind, redrawn as readings arrive.

import { fetchLocation, hasValues, watchConditions } from "../api/locations.js";
import { chart } from "../charts/chart.js";
import { area, line, toPoints } from "../charts/marks.js";
import { h } from "../ui/dom.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { MINUTE, recentRange, runEvery, SECOND, TIME_FORMAT } from "../ui/time.js";

const WINDOW_MS = 5 * MINUTE;
// Readings further apart than this are not joined by a line.
const MAX_GAP_MS = 2 * MINUTE;
const OPERATION_NAME = "Trace";
const FIELDS = `series(from: $from, to: $to, step: RAW, units: $units) { time pressure windSpeed windGust source }`;

export function liveChart(location, { units, signal }) {
  const variables = () => ({ ...recentRange(WINDOW_MS, MINUTE), units: units.name });
  return asyncView({
    signal,
    load: () => fetchLocation(OPERATION_NAME, location.id, FIELDS, { variables: variables(), signal }),
    render({ series: readings }, renderSignal) {
      const label = `Pressure and wind in ${location.name}, last 5 minutes`;
      const figure = chart({ label, timeStyle: { ...TIME_FORMAT, second: "2-digit" }, signal: renderSignal });
      const emptyState = emptyMessage("No pressure or wind has been reported in the last 5 minutes.");

      function draw() {
        // The station's clock may be slightly ahead of the browser's, so the chart extends to the latest
        // reading.
        const to = Math.max(Date.now(), Date.parse(readings.at(-1)?.time ?? 0));
        // Readings just before the window are kept, so that the line can start at the chart's edge.
        readings = readings.filter(({ time }) => Date.parse(time) >= to - WINDOW_MS - MAX_GAP_MS);
        const chartPanels = buildPanels(fromBusiestSource(readings), to - WINDOW_MS, units);
        figure.hidden = chartPanels.every(({ series }) => series.every(({ points }) => points.length === 0));
        emptyState.hidden = !figure.hidden;
        figure.draw({ from: to - WINDOW_MS, to, zone: location.timeZone, panels: chartPanels });
      }

      runEvery(SECOND, renderSignal, draw);
      watchConditions(location.id, { units, signal: renderSignal }, (reading) => {
        const isOlder = ({ time }) => Date.parse(time) < Date.parse(reading.time);
        // A reading without values means that its source (a station or provider) has no recent readings left.
        readings = hasValues(reading)
          ? [...readings.filter(isOlder), reading]
          : readings.filter(({ source }) => source !== reading.source);
        draw();
      });
      return h("div", {}, figure, emptyState);
    },
  });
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
