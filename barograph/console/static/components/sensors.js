// The Sensors cards, which list the latest value of each sensor of one weather station. On a location's page
// the list is beside a small chart, and on the station's own page it chooses what the History card shows.

import { historyChart } from "../charts/history-chart.js";
import { hasPoints, historyQuery, liveSensors, stationSubject } from "../store/history.js";
import { viewState } from "../store/resources.js";
import { href, route, setParameters } from "../store/route.js";
import { choice, choose } from "../store/state.js";
import { segmentedControl, selectMenu } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { compareLabels, stationName } from "../ui/labels.js";
import { card } from "../ui/layout.js";
import { emptyMessage, liveBadge, whenLoaded } from "../ui/states.js";
import { DAY, HOUR, MINUTE, timeAgo } from "../ui/time.js";
import { currentUnits, formatMeasurement, sensorUnit } from "../ui/units.js";
import { isStale } from "./current-conditions.js";

// A value that is older than this is shown with its age.
const SHOW_AGE_AFTER = 15 * MINUTE;
// The labels of the small chart's periods, by number of days.
const RANGES = { 1: "Day", 7: "Week", 30: "Month" };
const CHART_HEIGHT = 190;

export function sensorsCard(location) {
  const stations = location.stations.toSorted((a, b) => compareLabels(stationName(a), stationName(b)));
  const lastSeen = ({ lastSeenAt }) => Date.parse(lastSeenAt) || 0;
  const newest = stations.reduce((best, other) => (lastSeen(other) > lastSeen(best) ? other : best));
  const choiceName = `station in ${location.id}`;
  const chosenId = choice(choiceName, viewState(choiceName, { id: newest.id }).id);
  const subject = stationSubject(stations.find(({ id }) => id === chosenId) ?? newest, location);
  const menu = selectMenu({
    class: "station",
    "aria-label": "Station",
    options: stations.map((other) => [other.id, stationName(other)]),
    selected: subject.id,
    onChange: (id) => choose(choiceName, id),
  });

  function view(sensors) {
    const sensorChoice = `sensor of ${subject.id}`;
    const selected = sensors.find(({ name }) => name === choice(sensorChoice)) ?? sensors[0];
    const list = sensorList("sensor-list", sensors, selected.name, (name) => choose(sensorChoice, name));
    return h("div", { class: "sensors" }, list, sensorHistory(selected, subject));
  }

  const sensor = choice(`sensor of ${subject.id}`);
  const link = h("a", { href: href("station", subject.code, { sensor }) }, subject.name);
  return card(
    "Sensors",
    [withSensors(subject, view), h("p", { class: "more muted" }, "More from this station: ", link)],
    stations.length > 1 && menu,
  );
}

export function stationSensorsCard(subject) {
  const selected = route().parameters.get("sensor");
  // The arrow keys pass through many sensors, which the Back button should skip.
  const onChange = (sensor) => setParameters({ sensor }, { replace: true });
  const view = (sensors) => sensorList("sensor-tiles", sensors, selected, onChange);
  const isReporting = liveSensors(subject).data?.station?.sensors.some((sensor) => !isStale(sensor));
  return card("Sensors", withSensors(subject, view), isReporting && liveBadge());
}

function withSensors(subject, view) {
  return whenLoaded(liveSensors(subject), ({ station }) =>
    station?.sensors.length > 0
      ? view(station.sensors.toSorted((a, b) => compareLabels(a.label, b.label)))
      : emptyMessage("This station has no readings."),
  );
}

/** Each sensor is a radio button, so that the list is one tab stop and the arrow keys move within it. */
function sensorList(className, sensors, selectedName, onChange) {
  function row(sensor) {
    const { name, label, value, time } = sensor;
    const age = Date.now() - Date.parse(time) > SHOW_AGE_AFTER && timeAgo(time);
    const text = formatMeasurement(value, sensorUnit(sensor, currentUnits()));
    const checked = name === selectedName;
    return h(
      "label",
      { key: name },
      h("input", { type: "radio", name: "sensor", checked, onchange: () => onChange(name) }),
      h("span", {}, label, " ", h("small", {}, age)),
      " ",
      h("strong", { class: isStale(sensor) && "muted" }, text),
    );
  }

  return h("div", { class: className, role: "radiogroup", "aria-label": "Sensor" }, sensors.map(row));
}

/** Charts one sensor's hourly values over the day, week or month up to its latest value. */
function sensorHistory({ name, label, time }, subject) {
  const days = choice("sensor days", "1");
  const to = (Math.floor(Date.parse(time) / HOUR) + 1) * HOUR;
  const selection = { names: [name], period: { from: to - days * DAY, to }, step: "HOUR" };
  const view = (history) =>
    hasPoints(history)
      ? historyChart(history, label, subject.location.timeZone, currentUnits(), CHART_HEIGHT)
      : emptyMessage("There is no history of this sensor yet.");
  const rangeControl = segmentedControl({
    name: "sensor-range",
    label: "Period",
    options: RANGES,
    selected: days,
    onChange: (value) => choose("sensor days", value),
  });
  return h(
    "div",
    { class: "sensor-history" },
    h("div", { class: "card-head" }, h("h3", {}, label), rangeControl),
    whenLoaded(historyQuery("SensorHistory", subject, selection), view),
  );
}
