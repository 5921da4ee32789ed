// Draws a plot as SVG: a stack of panels that share one time axis.
//
// A plot is `{ from, to, zone, now, nights, panels }`. Times are in milliseconds, and `zone` is a time zone.
// If `now` is given, it is marked. `nights` are optional periods, `{ start, end }`, that are shaded.
//
// A panel is `{ title, unit, height, fromZero, series }`. Its value axis spans at least `unit.minRange`, and
// starts at zero with `fromZero`.
//
// A series is `{ name, mark, tone, points, maxGap }`, where `mark` is a drawing function from marks.js,
// `tone` holds the CSS classes that colour it, and `maxGap` is the longest time between two points that a
// line connects. A point is `{ time, value }`, and also has `low` or `range` if it shows a range. Values
// are metric.

import { svg } from "../ui/dom.js";
import { formatNumber, inUnit } from "../ui/units.js";
import { linearScale, timeTicks, valueRange, valueTicks } from "./scales.js";

export const MARGIN_LEFT = 42;
export const MARGIN_RIGHT = 6;
const TITLE_HEIGHT = 36;
const FIRST_TITLE_WIDTH = 116;
const AXIS_HEIGHT = 24;
const TIME_LABEL_WIDTH = 72;
const VALUE_LABEL_HEIGHT = 24;

/** Returns a function that gives the drawing with a cursor at a time and a shaded period, each or null. */
export function drawPlot({ from, to, zone, now, nights = [], panels }, width) {
  const x = linearScale([from, to], [MARGIN_LEFT, width - MARGIN_RIGHT]);
  const ticks = timeTicks(from, to, zone, (width - MARGIN_LEFT) / TIME_LABEL_WIDTH);
  const shades = nights.map(({ start, end }) => [x(Math.max(start, from)), x(Math.min(end, to))]);
  let bottom = 0;
  const panelElements = panels.map((panel) => {
    const top = bottom + TITLE_HEIGHT;
    bottom = top + panel.height;
    return drawPanel(panel, { x, ticks, now, shades, top, bottom, right: width - MARGIN_RIGHT });
  });
  const labels = ticks
    .filter(({ time }) => x(time) < width - TIME_LABEL_WIDTH / 3)
    .map(({ time, label, isMajor }) =>
      svg("text", { class: isMajor ? "time major" : "time", x: x(time), y: bottom + 18 }, label),
    );
  // With few past hours, the label would cover the first panel's title.
  const nowLabel =
    now &&
    x(now) > FIRST_TITLE_WIDTH &&
    svg("text", { class: "time major", x: x(now), y: TITLE_HEIGHT - 11 }, "now");
  const drawing = svg("g", {}, panelElements, labels, nowLabel);
  const cursor = (time) =>
    svg("line", { class: "cursor", x1: x(time), x2: x(time), y1: TITLE_HEIGHT, y2: bottom });
  const shade = ({ from, to }) =>
    svg("rect", {
      class: "dragged",
      x: x(from),
      y: TITLE_HEIGHT,
      width: x(to) - x(from),
      height: bottom - TITLE_HEIGHT,
    });
  return (cursorTime, dragged) =>
    svg(
      "svg",
      { width, height: bottom + AXIS_HEIGHT, "aria-hidden": "true" },
      drawing,
      cursorTime !== null && cursor(cursorTime),
      dragged && shade(dragged),
    );
}

/** Abbreviates large values, such as 125,000,000 to 125M, so that they fit in the left margin. */
function axisLabel(value, digits) {
  if (Math.abs(value) < 100_000) return formatNumber(value, digits);
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
}

function drawPanel({ title, unit, height, fromZero, series }, { x, ticks, now, shades, top, bottom, right }) {
  const valuesOf = ({ value, low = value, range = [] }) => [value, low, ...range];
  const values = series.flatMap(({ points }) => points.flatMap(valuesOf));
  const convert = (value) => inUnit(value, unit);
  const range = valueRange(values.map(convert), { minRange: unit.minRange, fromZero });
  const y = linearScale(range, [bottom, top]);
  const yTicks = valueTicks(range, height / VALUE_LABEL_HEIGHT);
  const verticalLine = (time, className) =>
    svg("line", { class: className, x1: x(time), x2: x(time), y1: top, y2: bottom });
  return [
    svg("text", { class: "title", y: top - 11 }, title, svg("tspan", { dx: 5 }, unit.symbol)),
    shades.map(([start, end]) =>
      svg("rect", { class: "night", x: start, y: top, width: end - start, height }),
    ),
    ticks.map(({ time, isMajor }) => verticalLine(time, isMajor ? "grid major" : "grid")),
    yTicks.values.map((value) => [
      svg("line", { class: "grid", x1: MARGIN_LEFT, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { class: "value", x: MARGIN_LEFT - 7, y: y(value) + 4 }, axisLabel(value, yTicks.digits)),
    ]),
    series.map((entry) =>
      svg(
        "g",
        { class: entry.tone },
        entry.mark(entry, x, (value) => y(convert(value)), bottom),
      ),
    ),
    now && verticalLine(now, "now"),
  ];
}
