// Draws panels that share a time axis.
//
// A plot is `{ from, to, zone, now, panels }`; a panel `{ title, unit, height, fromZero, series }`;
// a series `{ name, mark, tone, points, gap }`, where `mark` is from marks.js and `tone` holds its classes.

import { svg } from "../ui/dom.js";
import { number } from "../ui/units.js";
import { linear, timeTicks, valueRange, valueTicks } from "./scales.js";

export const LEFT = 42;
export const RIGHT = 6;
const TITLE_HEIGHT = 36;
const AXIS_HEIGHT = 24;
const TIME_LABEL_WIDTH = 72;
const VALUE_LABEL_HEIGHT = 24;

export function drawPlot({ from, to, zone, now, panels }, width) {
  const x = linear([from, to], [LEFT, width - RIGHT]);
  const ticks = timeTicks(from, to, zone, (width - LEFT) / TIME_LABEL_WIDTH);
  let floor = 0;
  const drawn = panels.map((panel) => {
    const top = floor + TITLE_HEIGHT;
    floor = top + panel.height;
    return drawPanel(panel, { x, ticks, now, top, floor, right: width - RIGHT });
  });
  const labels = ticks
    .filter(({ time }) => x(time) < width - TIME_LABEL_WIDTH / 3)
    .map(({ time, label, isMajor }) =>
      svg("text", { class: isMajor ? "time major" : "time", x: x(time), y: floor + 18 }, label),
    );
  const nowLabel = now && svg("text", { class: "time major", x: x(now), y: TITLE_HEIGHT - 11 }, "now");
  const cursor = svg("line", { class: "cursor", y1: TITLE_HEIGHT, y2: floor, visibility: "hidden" });
  return svg(
    "svg",
    { width, height: floor + AXIS_HEIGHT, "aria-hidden": "true" },
    drawn,
    labels,
    nowLabel,
    cursor,
  );
}

/** 125,000,000 does not fit beside the plot, and 125M does. */
function axisLabel(value, digits) {
  if (Math.abs(value) < 100_000) return number(value, digits);
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
}

function drawPanel({ title, unit, height, fromZero, series }, { x, ticks, now, top, floor, right }) {
  const values = series.flatMap(({ points }) => points.flatMap(({ value, low = value }) => [value, low]));
  const range = valueRange(values, { span: unit.span, fromZero });
  const y = linear(range, [floor, top]);
  const levels = valueTicks(range, height / VALUE_LABEL_HEIGHT);
  const upright = (time, style) =>
    svg("line", { class: style, x1: x(time), x2: x(time), y1: top, y2: floor });
  return [
    svg("text", { class: "title", y: top - 11 }, title, svg("tspan", { dx: 5 }, unit.symbol)),
    now && svg("rect", { class: "future", x: x(now), y: top, width: right - x(now), height }),
    ticks.map(({ time, isMajor }) => upright(time, isMajor ? "grid major" : "grid")),
    levels.values.map((value) => [
      svg("line", { class: "grid", x1: LEFT, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { class: "value", x: LEFT - 7, y: y(value) + 4 }, axisLabel(value, levels.digits)),
    ]),
    series.map((one) => svg("g", { class: one.tone }, one.mark(one, x, y, floor))),
    now && upright(now, "now"),
  ];
}
