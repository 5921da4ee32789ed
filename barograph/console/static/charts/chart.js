// An interactive time-series chart. It resizes with its container, and the user can inspect its values with
// the mouse, by touch or with the arrow keys. plot.js does the drawing, and describes the `plot` object.

import { h, setChildren } from "../ui/dom.js";
import { formatTime } from "../ui/time.js";
import { formatMeasurement } from "../ui/units.js";
import { drawPlot, MARGIN_LEFT, MARGIN_RIGHT } from "./plot.js";
import { linearScale } from "./scales.js";

/**
 * Creates an empty chart element. Call its `draw(plot)` method to show or replace the data. Assistive
 * technology sees the chart as a slider that moves through the times of the data points.
 */
export function chart({ label, timeStyle, signal }) {
  const plotArea = h("div", {
    class: "plot",
    tabindex: 0,
    role: "slider",
    "aria-label": label,
    "aria-valuemin": 0,
  });
  const legend = h("figcaption", { "aria-hidden": "true" });
  const element = h("figure", { class: "chart" }, plotArea, legend);
  let plot = null;
  let times = [];
  let selectedTime = null;

  function redraw() {
    if (!plot || plotArea.clientWidth === 0) return;
    setChildren(plotArea, drawPlot(plot, plotArea.clientWidth));
    selectTime(selectedTime);
  }

  const nearestTime = (time) => times.reduce((a, b) => (Math.abs(b - time) < Math.abs(a - time) ? b : a));
  const legendTime = () => nearestTime(selectedTime ?? plot.now ?? plot.to);
  const pixelRange = () => [MARGIN_LEFT, plotArea.clientWidth - MARGIN_RIGHT];

  function selectTime(time) {
    selectedTime = time;
    if (times.length === 0) return;
    const dataTime = legendTime();
    const values = valuesAt(plot, dataTime);
    const timeLabel = formatTime(dataTime, plot.zone, timeStyle);
    setChildren(
      legend,
      h("strong", {}, timeLabel),
      values.map(({ tone, text }) => h("span", { class: `legend-item ${tone}` }, text)),
    );
    // After the first draw, update the ARIA value only while the user has selected a time. Otherwise a screen
    // reader would announce every new reading of a live chart.
    if (selectedTime !== null || !plotArea.ariaValueText) {
      plotArea.ariaValueMax = times.length - 1;
      plotArea.ariaValueNow = times.indexOf(dataTime);
      plotArea.ariaValueText = [timeLabel, ...values.map(({ text }) => text)].join(", ");
    }
    const cursor = plotArea.querySelector(".cursor");
    cursor?.setAttribute(
      "transform",
      `translate(${linearScale([plot.from, plot.to], pixelRange())(dataTime)})`,
    );
    cursor?.setAttribute("visibility", selectedTime === null ? "hidden" : "visible");
  }

  function onPointer({ clientX }) {
    selectTime(
      linearScale(pixelRange(), [plot.from, plot.to])(clientX - plotArea.getBoundingClientRect().left),
    );
  }

  function onKeyDown(event) {
    const offset = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!offset || event.altKey || times.length === 0) return;
    event.preventDefault();
    selectTime(times[Math.max(0, Math.min(times.length - 1, times.indexOf(legendTime()) + offset))]);
  }

  plotArea.onpointermove = plotArea.onpointerdown = onPointer;
  plotArea.onpointerleave = ({ pointerType }) => pointerType === "mouse" && selectTime(null);
  plotArea.onblur = () => selectTime(null);
  plotArea.onkeydown = onKeyDown;
  // Redraw in the next frame, because drawing changes the height of the observed element.
  const resizeObserver = new ResizeObserver(() => requestAnimationFrame(redraw));
  resizeObserver.observe(plotArea);
  signal.addEventListener("abort", () => resizeObserver.disconnect());

  element.draw = (newPlot) => {
    plot = {
      ...newPlot,
      panels: newPlot.panels.filter(({ series }) => series.some(({ points }) => points.length)),
    };
    const points = plot.panels.flatMap(({ series }) => series.flatMap(({ points }) => points));
    times = [...new Set(points.map(({ time }) => time))].sort((a, b) => a - b);
    redraw();
    return element;
  };
  return element;
}

/** Returns the legend's entries for one time. Connector points only extend a line, so they are left out. */
function valuesAt({ panels }, time) {
  return panels.flatMap(({ unit, series }) =>
    series.flatMap(({ name, tone, points }) => {
      const point = points.find((candidate) => candidate.time === time && !candidate.isConnector);
      const values = [point?.low, point?.value].filter((value) => value !== undefined);
      return point
        ? [{ tone, text: `${name} ${values.map((value) => formatMeasurement(value, unit)).join(" to ")}` }]
        : [];
    }),
  );
}
