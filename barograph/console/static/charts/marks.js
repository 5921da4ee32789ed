// The marks with which a series can be drawn in SVG: line, area, band, dots and bars.
//
// Each mark takes the series, the scales `x` and `y`, and the y coordinate of the panel's bottom. A point is
// `{ time, value }`. The points of a band also have `low`, those of a line with a range have `range`,
// which is `[lowest, highest]`, and those of bars have `start` and `end` times.
// Times, and a series' `maxGap` (the longest gap that a line connects), are in milliseconds.

import { svg } from "../ui/dom.js";

/** Converts one field of the readings to points. A null value is skipped, so it is never drawn as zero. */
export function toPoints(readings, field, extraFields = () => ({})) {
  return readings
    .filter((reading) => reading[field] !== null)
    .map((reading) => ({
      time: Date.parse(reading.time ?? reading.date),
      value: reading[field],
      ...extraFields(reading),
    }));
}

export function line({ points, maxGap }, x, y) {
  const segments = splitAtGaps(points, maxGap);
  const d = segments.map((segment) => linePath(segment, x, y)).join("");
  const dot = ([{ time, value }]) => svg("circle", { class: "dot", cx: x(time), cy: y(value), r: 2.5 });
  return [svg("path", { class: "line", d }), segments.filter((segment) => segment.length === 1).map(dot)];
}

export function area(series, x, y, bottom) {
  const areaPath = (segment) => `${linePath(segment, x, y)}V${bottom}H${x(segment[0].time)}Z`;
  const d = splitAtGaps(series.points, series.maxGap).map(areaPath).join("");
  return [svg("path", { class: "area-fill", d }), line(series, x, y)];
}

export function band(series, x, y) {
  const lows = (segment) => segment.map(({ time, low }) => ({ time, value: low }));
  const lowerLine = svg("g", { class: "cold" }, line({ ...series, points: lows(series.points) }, x, y));
  return [rangeFill(series, ({ low, value }) => [low, value], x, y), lowerLine, line(series, x, y)];
}

export function lineWithRange(series, x, y) {
  return [rangeFill(series, ({ range }) => range, x, y), line(series, x, y)];
}

function rangeFill({ points, maxGap }, rangeOf, x, y) {
  const edge = (segment, side) => segment.map((point) => ({ time: point.time, value: rangeOf(point)[side] }));
  const outline = (segment) => `${linePath([...edge(segment, 1), ...edge(segment, 0).reverse()], x, y)}Z`;
  return svg("path", { class: "area-fill", d: splitAtGaps(points, maxGap).map(outline).join("") });
}

/** Each dot is the round cap of a line of no length, so that thousands of dots are one element. */
export function dots({ points }, x, y) {
  return svg("path", {
    class: "line dots",
    d: points.map((point) => `${linePath([point], x, y)}h0`).join(""),
  });
}

export function bars({ points }, x, y, bottom) {
  const bar = ({ start, end, value }) => {
    // A bar fills 80% of its period, and is at least 0.6 pixels wide.
    const width = Math.max(0.8 * (x(end) - x(start)), 0.6);
    return `M${x((start + end) / 2) - width / 2} ${bottom}V${y(value)}h${width}V${bottom}Z`;
  };
  return svg("path", {
    class: "bars",
    d: points
      .filter(({ value }) => value > 0)
      .map(bar)
      .join(""),
  });
}

/**
 * Splits the points into segments wherever two are more than `maxGap` apart, so that an outage shows as a
 * gap.
 */
function splitAtGaps(points, maxGap) {
  const segments = [];
  points.forEach((point, index) => {
    if (index === 0 || point.time - points[index - 1].time > maxGap) segments.push([]);
    segments.at(-1).push(point);
  });
  return segments;
}

function linePath(segment, x, y) {
  return `M${segment.map(({ time, value }) => `${x(time).toFixed(1)} ${y(value).toFixed(1)}`).join("L")}`;
}
