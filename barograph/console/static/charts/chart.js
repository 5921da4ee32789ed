// An interactive time-series chart. It resizes with its container, and the user can inspect its values with
// the mouse, by touch or with the arrow keys. plot.js does the drawing, and describes the `plot` object.

import { h, render } from "../ui/dom.js";
import { formatTime } from "../ui/time.js";
import { formatMeasurement } from "../ui/units.js";
import { drawPlot, MARGIN_LEFT, MARGIN_RIGHT } from "./plot.js";
import { linearScale } from "./scales.js";

// A shorter drag, in pixels, is a click.
const MIN_DRAG = 8;

/**
 * A chart of a plot that also has a `label`, and the `timeStyle` of its legend. It is drawn again for each
 * new plot object, so a caller should use `memoize`. Assistive technology sees the chart as a slider that
 * moves through the times of the data points. If the plot has `onZoom`, dragging the mouse across a period
 * calls that with `{ from, to }`.
 */
export function chart(plot) {
  return h("time-chart", { plot });
}

class TimeChart extends HTMLElement {
  #plot = null;
  #times = [];
  #drawing = null;
  #selectedTime = null;
  #spokenValue = null;
  #dragStart = null;
  // Redraw in the next frame, because drawing changes the height of the observed element.
  #resizeObserver = new ResizeObserver(() => requestAnimationFrame(() => this.#draw()));

  set plot(plot) {
    const panels = plot.panels.filter(({ series }) => series.some(({ points }) => points.length));
    const points = panels.flatMap(({ series }) => series.flatMap(({ points }) => points));
    this.#plot = { ...plot, panels };
    this.#times = [...new Set(points.map(({ time }) => time))].sort((a, b) => a - b);
    this.#draw();
  }

  connectedCallback() {
    this.#resizeObserver.observe(this);
    this.#draw();
  }

  disconnectedCallback() {
    this.#resizeObserver.disconnect();
  }

  #draw() {
    if (this.clientWidth === 0 || this.#times.length === 0) return;
    this.#drawing = drawPlot(this.#plot, this.clientWidth);
    this.#select(this.#selectedTime);
  }

  /** Returns the time of the data point that the legend shows. */
  #legendTime() {
    const time = this.#selectedTime ?? this.#plot.now ?? this.#plot.to;
    return this.#times.reduce((a, b) => (Math.abs(b - time) < Math.abs(a - time) ? b : a));
  }

  #select(selectedTime) {
    this.#selectedTime = selectedTime;
    const { label, zone, timeStyle } = this.#plot;
    const time = this.#legendTime();
    const [timeLabel, values] = [formatTime(time, zone, timeStyle), valuesAt(this.#plot, time)];
    // While the chart has the focus, its ARIA value changes only if the user has selected a time. Otherwise a
    // screen reader would announce every new reading of a live chart.
    if (selectedTime !== null || !this.contains(document.activeElement)) {
      this.#spokenValue = {
        "aria-valuemin": 0,
        "aria-valuemax": this.#times.length - 1,
        "aria-valuenow": this.#times.indexOf(time),
        "aria-valuetext": [timeLabel, ...values.map(({ text }) => text)].join(", "),
      };
    }
    const attributes = {
      class: "plot",
      tabindex: 0,
      role: "slider",
      "aria-label": label,
      ...this.#spokenValue,
      onpointermove: (event) => this.#onPointer(event),
      onpointerdown: (event) => this.#onPointerDown(event),
      onpointerup: () => this.#onPointerUp(),
      onlostpointercapture: () => (this.#dragStart = null),
      onpointerleave: ({ pointerType }) => pointerType === "mouse" && this.#select(null),
      onblur: () => this.#select(null),
      onkeydown: (event) => this.#onKeyDown(event),
    };
    const legend = h(
      "figcaption",
      { "aria-hidden": "true" },
      h("strong", {}, timeLabel),
      values.map(({ tone, text }) => h("span", { class: `legend-item ${tone}` }, text)),
    );
    const plotArea = h(
      "div",
      attributes,
      this.#drawing(selectedTime === null ? null : time, this.#draggedPeriod()),
    );
    render(this, h("figure", { class: "chart" }, plotArea, legend));
  }

  #onPointer({ clientX }) {
    const { from, to } = this.#plot;
    const toTime = linearScale([MARGIN_LEFT, this.clientWidth - MARGIN_RIGHT], [from, to]);
    this.#select(Math.max(from, Math.min(to, toTime(clientX - this.getBoundingClientRect().left))));
  }

  #onPointerDown(event) {
    this.#onPointer(event);
    // A finger that moves across the chart reads its values.
    if (!this.#plot.onZoom || event.pointerType !== "mouse" || event.button !== 0) return;
    this.#dragStart = this.#selectedTime;
    event.currentTarget.setPointerCapture(event.pointerId);
  }

  #onPointerUp() {
    const period = this.#draggedPeriod();
    this.#dragStart = null;
    if (!period) return;
    this.#select(null);
    this.#plot.onZoom(period);
  }

  #draggedPeriod() {
    if (this.#dragStart === null || this.#selectedTime === null) return null;
    const [from, to] = [this.#dragStart, this.#selectedTime].sort((a, b) => a - b);
    const pixels = ((to - from) / (this.#plot.to - this.#plot.from)) * this.clientWidth;
    return pixels >= MIN_DRAG ? { from, to } : null;
  }

  #onKeyDown(event) {
    const offset = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!offset || event.altKey) return;
    event.preventDefault();
    const index = this.#times.indexOf(this.#legendTime()) + offset;
    this.#select(this.#times[Math.max(0, Math.min(this.#times.length - 1, index))]);
  }
}

customElements.define("time-chart", TimeChart);

/** Returns the legend's entries for one time. Connector points only extend a line, so they are left out. */
function valuesAt({ panels }, time) {
  return panels.flatMap(({ unit, series }) =>
    series.flatMap(({ name, tone, points }) => {
      const point = points.find((candidate) => candidate.time === time && !candidate.isConnector);
      if (!point) return [];
      const { value, low, range } = point;
      const span = (values) => values.map((each) => formatMeasurement(each, unit)).join(" to ");
      const spread = range && range[0] !== range[1] ? ` (${span(range)})` : "";
      return [{ tone, text: `${name} ${span(low === undefined ? [value] : [low, value])}${spread}` }];
    }),
  );
}
