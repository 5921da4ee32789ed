// One sensor's hours, over the day, week or month up to its latest value.

import { request } from "../api/graphql.js";
import { chart } from "../charts/chart.js";
import { bars, line, pointsOf } from "../charts/marks.js";
import { choice } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { empty, loaded } from "../ui/states.js";
import { CLOCK, DATE, DAY, HOUR, lastSpan, MINUTE } from "../ui/time.js";
import { kindOf, sensorUnit } from "../ui/units.js";

const HOURS = `query SensorHistory($id: ID!, $name: String!, $from: DateTime!, $to: DateTime!, $units: Units!) {
  station(id: $id) {
    measurements(names: [$name], from: $from, to: $to, units: $units) { points { time value max } }
  }
}`;
const RANGES = { 1: "Day", 7: "Week", 30: "Month" };
// Holding an arrow key passes over many sensors, and a query for each would use up the rate limit.
const PAUSE_MS = 150;
// A custom sensor may send any number, but the axis has labels only up to trillions.
const LARGEST_DRAWN = 1e15;

/** Its `show(latest)` takes a function that gives the sensor's latest value, or nothing once it is gone. */
export function sensorHistory(station, zone, { units, setup, signal }) {
  const [heading, content] = [h("h3", {}), h("div", {})];
  let days = 1;
  let latest = null;
  let shown = new AbortController();

  async function read(lifetime) {
    const sensor = latest();
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (!sensor) return { points: [] };
    const span = lastSpan(days * DAY, HOUR, Date.parse(sensor.time) + 1);
    const variables = { id: station.id, name: sensor.name, ...span, units: units.name };
    const [{ points }] = (await request(HOURS, variables, { signal: lifetime })).station.measurements;
    return { sensor, span, points };
  }

  function render({ sensor, span, points }, lifetime) {
    if (points.length === 0) return empty("There is no history of this sensor yet.");
    if (points.some(({ value }) => Math.abs(value) >= LARGEST_DRAWN))
      return empty("These values are too large to draw.");
    const label = `History of ${sensor.label}`;
    return chart({ label, timeStyle: { ...DATE, ...CLOCK }, signal: lifetime }).draw({
      from: Date.parse(span.from),
      // Where the zone is off by half an hour, so is the end of its last hour.
      to: Math.max(Date.parse(span.to), Date.parse(points.at(-1).time) + HOUR),
      zone,
      panels: [panel(sensor, points, setup)],
    });
  }

  function reload() {
    shown.abort();
    shown = new AbortController();
    const lifetime = AbortSignal.any([signal, shown.signal]);
    fill(content, loaded({ signal: lifetime, everyMs: MINUTE, read: () => read(lifetime), render }));
  }

  function onChange(length) {
    days = Number(length);
    reload();
  }

  const range = choice({ name: "sensor-range", label: "Period", options: RANGES, chosen: "1", onChange });
  const head = h("div", { class: "card-head" }, heading, range);
  const element = h("div", { class: "sensor-history" }, head, content);
  element.show = (given) => {
    latest = given;
    fill(heading, latest().label);
    reload();
  };
  return element;
}

function panel(sensor, hours, setup) {
  const unit = sensorUnit(sensor, setup);
  const wholeHour = ({ time }) => ({ start: Date.parse(time), end: Date.parse(time) + HOUR });
  const series = (mark, tone, field) => [
    { name: sensor.label, mark, tone, gap: 3 * HOUR, points: pointsOf(hours, field, wholeHour) },
  ];
  if (setup.flagKinds.includes(kindOf(sensor))) {
    const title = "Hours in which it was set";
    return { title, unit, height: 40, fromZero: true, series: series(bars, "moderate", "max") };
  }
  // The axis covers at least a hundredth of the largest value, so that noise looks small.
  const span = Math.max(0.1, ...hours.map(({ value }) => Math.abs(value) / 100));
  const frame = { unit: { ...unit, span }, height: 190 };
  return setup.summedKinds.includes(kindOf(sensor))
    ? { ...frame, title: "Total of each hour", fromZero: true, series: series(bars, "rain", "value") }
    : { ...frame, title: "By the hour", series: series(line, "wind", "value") };
}
