// The Sensors card of a location's page. It lists the latest value of each sensor of one weather station,
// beside a chart of the selected sensor's history.
//
// `setup` is the server's configuration for this page. Its `flagKinds` are the kinds of sensor that are only
// on or off, and its `summedKinds` are those whose values add up over time, such as rain.

import { request } from "../api/graphql.js";
import { chart } from "../charts/chart.js";
import { bars, line, toPoints } from "../charts/marks.js";
import { segmentedControl } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { stationName } from "../ui/labels.js";
import { card } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { DATE_FORMAT, DAY, HOUR, MINUTE, recentRange, SECOND, TIME_FORMAT, timeAgo } from "../ui/time.js";
import { formatMeasurement, sensorKind, sensorUnit } from "../ui/units.js";
import { isStale } from "./current-conditions.js";

const SENSORS_QUERY = `query Sensors($id: ID!, $units: Units!) {
  station(id: $id) { sensors(units: $units) { name label value unit time } }
}`;
const REFRESH_EVERY = 15 * SECOND;
// A value that is older than this is shown with its age.
const SHOW_AGE_AFTER = 15 * MINUTE;
const naturalCompare = new Intl.Collator("en", { numeric: true }).compare;

export function sensorsCard(location, app) {
  const stations = location.stations.toSorted((a, b) => naturalCompare(stationName(a), stationName(b)));
  const lastSeen = ({ lastSeenAt }) => Date.parse(lastSeenAt) || 0;
  let station = stations.reduce((newest, other) => (lastSeen(other) > lastSeen(newest) ? other : newest));

  function onchange({ target }) {
    station = stations[target.selectedIndex];
    content.reload();
  }

  const content = asyncView({
    signal: app.signal,
    load: () => fetchSensors(station, app),
    render: (sensors, signal) => stationSensors(sensors, station, location, { ...app, signal }),
  });
  const options = stations.map((candidate) =>
    h("option", { selected: candidate === station }, stationName(candidate)),
  );
  const stationSelect = h("select", { class: "station", "aria-label": "Station", onchange }, options);
  return card("Sensors", content, stations.length > 1 && stationSelect);
}

async function fetchSensors({ id }, { units, signal }) {
  const { station } = await request(SENSORS_QUERY, { id, units: units.name }, { signal });
  return station.sensors.sort((a, b) => naturalCompare(a.label, b.label));
}

/**
 * Shows one station's sensors. A refresh updates the rows in place, which preserves the focus and the scroll
 * position.
 */
function stationSensors(initialSensors, station, location, app) {
  const history = sensorHistory(station, location.timeZone, app);
  const list = h("div", { class: "sensor-list", role: "radiogroup", "aria-label": "Sensor" });
  const layout = h("div", { class: "sensors" }, list, history);
  const emptyState = emptyMessage("This station has no readings.");
  const rows = new Map();
  let sensors = initialSensors;
  let selectedName = null;

  function selectSensor(name) {
    selectedName = name;
    history.show(() => sensors.find((sensor) => sensor.name === name));
  }

  function updateRows() {
    const names = sensors.map(({ name }) => name);
    for (const name of [...rows.keys()].filter((key) => !names.includes(key))) {
      rows.get(name).remove();
      rows.delete(name);
    }
    sensors.forEach((sensor, index) => {
      if (!rows.has(sensor.name)) {
        rows.set(sensor.name, sensorRow(sensor, selectSensor, app.setup));
        list.insertBefore(rows.get(sensor.name), list.children[index] ?? null);
      }
      rows.get(sensor.name).show(sensor);
    });
    layout.hidden = names.length === 0;
    emptyState.hidden = !layout.hidden;
    if (names.length > 0 && !names.includes(selectedName)) {
      rows.get(names[0]).control.checked = true;
      selectSensor(names[0]);
    }
  }

  const errorMessage = h("p", { class: "error-message", role: "status" });
  async function refresh() {
    try {
      sensors = await fetchSensors(station, app);
      setChildren(errorMessage);
    } catch (error) {
      setChildren(errorMessage, `These values could not be refreshed. ${error.message}`);
    }
    if (!app.signal.aborted) updateRows();
  }

  const timer = setInterval(() => document.hidden || refresh(), REFRESH_EVERY);
  app.signal.addEventListener("abort", () => clearInterval(timer));
  updateRows();
  return [layout, emptyState, errorMessage];
}

/** Each row is a radio button, so that the whole list is one tab stop and the arrow keys move within it. */
function sensorRow({ name, label }, onSelect, setup) {
  const [value, age] = [h("strong", {}), h("small", {})];
  const radio = h("input", { type: "radio", name: "sensor", onchange: () => onSelect(name) });
  const row = h("label", {}, radio, h("span", {}, label, " ", age), " ", value);
  row.show = (sensor) => {
    setChildren(value, formatMeasurement(sensor.value, sensorUnit(sensor, setup))).classList.toggle(
      "muted",
      isStale(sensor),
    );
    setChildren(age, Date.now() - Date.parse(sensor.time) > SHOW_AGE_AFTER && timeAgo(sensor.time));
  };
  return row;
}

const HISTORY_QUERY = `query SensorHistory($id: ID!, $name: String!, $from: DateTime!, $to: DateTime!, $units: Units!) {
  station(id: $id) {
    measurements(names: [$name], from: $from, to: $to, units: $units) { points { time value max } }
  }
}`;
// The labels of the chart's periods, by number of days.
const RANGES = { 1: "Day", 7: "Week", 30: "Month" };
// Holding an arrow key moves through many sensors, and a query for each would exhaust the rate limit.
const DEBOUNCE_MS = 150;
// A custom sensor may send any number, but the axis labels only go up to trillions.
const MAX_CHART_VALUE = 1e15;

/**
 * Charts one sensor's hourly values over the day, week or month up to its latest value. To choose the sensor,
 * call the element's `show(getSensor)`. `getSensor` returns the sensor with its latest value, or undefined if
 * the sensor no longer exists.
 */
function sensorHistory(station, zone, { units, setup, signal }) {
  const [heading, content] = [h("h3", {}), h("div", {})];
  let days = 1;
  let getSensor = null;
  let viewController = new AbortController();

  async function load(viewSignal) {
    const sensor = getSensor();
    await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
    if (!sensor) return { points: [] };
    const timeRange = recentRange(days * DAY, HOUR, Date.parse(sensor.time) + 1);
    const variables = { id: station.id, name: sensor.name, ...timeRange, units: units.name };
    const [{ points }] = (await request(HISTORY_QUERY, variables, { signal: viewSignal })).station
      .measurements;
    return { sensor, timeRange, points };
  }

  function render({ sensor, timeRange, points }, viewSignal) {
    if (points.length === 0) return emptyMessage("There is no history of this sensor yet.");
    if (points.some(({ value }) => Math.abs(value) >= MAX_CHART_VALUE))
      return emptyMessage("These values are too large to draw.");
    const label = `History of ${sensor.label}`;
    return chart({ label, timeStyle: { ...DATE_FORMAT, ...TIME_FORMAT }, signal: viewSignal }).draw({
      from: Date.parse(timeRange.from),
      // In a time zone with a half-hour offset, the last local hour can end after the requested range.
      to: Math.max(Date.parse(timeRange.to), Date.parse(points.at(-1).time) + HOUR),
      zone,
      panels: [sensorPanel(sensor, points, setup)],
    });
  }

  function reload() {
    viewController.abort();
    viewController = new AbortController();
    const viewSignal = AbortSignal.any([signal, viewController.signal]);
    setChildren(
      content,
      asyncView({ signal: viewSignal, refreshMs: MINUTE, load: () => load(viewSignal), render }),
    );
  }

  function onChange(selectedDays) {
    days = Number(selectedDays);
    reload();
  }

  const rangeControl = segmentedControl({
    name: "sensor-range",
    label: "Period",
    options: RANGES,
    selected: "1",
    onChange,
  });
  const header = h("div", { class: "card-head" }, heading, rangeControl);
  const element = h("div", { class: "sensor-history" }, header, content);
  element.show = (sensorGetter) => {
    getSensor = sensorGetter;
    setChildren(heading, getSensor().label);
    reload();
  };
  return element;
}

function sensorPanel(sensor, hours, setup) {
  const unit = sensorUnit(sensor, setup);
  const wholeHour = ({ time }) => ({ start: Date.parse(time), end: Date.parse(time) + HOUR });
  // `mark` draws the points, and `tone` is the CSS class that colours them, whatever the sensor measures.
  const series = (mark, tone, field) => [
    { name: sensor.label, mark, tone, maxGap: 3 * HOUR, points: toPoints(hours, field, wholeHour) },
  ];
  if (setup.flagKinds.includes(sensorKind(sensor))) {
    const title = "Hours in which it was set";
    return { title, unit, height: 40, fromZero: true, series: series(bars, "moderate", "max") };
  }
  // The axis covers at least 1% of the largest value, so that noise does not look like a large change.
  const minRange = Math.max(0.1, ...hours.map(({ value }) => Math.abs(value) / 100));
  const panelOptions = { unit: { ...unit, minRange }, height: 190 };
  return setup.summedKinds.includes(sensorKind(sensor))
    ? { ...panelOptions, title: "Total of each hour", fromZero: true, series: series(bars, "rain", "value") }
    : { ...panelOptions, title: "By the hour", series: series(line, "wind", "value") };
}
