// The latest value of each sensor at a place, one station at a time, and the chosen sensor's history.

import { request } from "../api/graphql.js";
import { fill, h } from "../ui/dom.js";
import { card } from "../ui/layout.js";
import { empty, loaded } from "../ui/states.js";
import { ago, MINUTE, SECOND } from "../ui/time.js";
import { measure, sensorUnit } from "../ui/units.js";
import { stationName } from "../ui/words.js";
import { isStale } from "./current.js";
import { sensorHistory } from "./sensor-history.js";

const SENSORS = `query Sensors($id: ID!, $units: Units!) {
  station(id: $id) { sensors(units: $units) { name label value unit time } }
}`;
const REFRESH_EVERY = 15 * SECOND;
const SHOW_AGE_AFTER = 15 * MINUTE;
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

export function sensorsCard(place, app) {
  const stations = place.stations.toSorted((a, b) => inOrder(stationName(a), stationName(b)));
  const lastSeen = ({ lastSeenAt }) => Date.parse(lastSeenAt) || 0;
  let station = stations.reduce((newest, one) => (lastSeen(one) > lastSeen(newest) ? one : newest));

  function onchange({ target }) {
    station = stations[target.selectedIndex];
    content.reload();
  }

  const content = loaded({
    signal: app.signal,
    read: () => readSensors(station, app),
    render: (sensors, signal) => stationSensors(sensors, station, place, { ...app, signal }),
  });
  const options = stations.map((one) => h("option", { selected: one === station }, stationName(one)));
  const chooser = h("select", { class: "station", "aria-label": "Station", onchange }, options);
  return card("Sensors", content, stations.length > 1 && chooser);
}

async function readSensors({ id }, { units, signal }) {
  const { station } = await request(SENSORS, { id, units: units.name }, { signal });
  return station.sensors.sort((a, b) => inOrder(a.label, b.label));
}

/** Values change in place, so that a refresh keeps the focus and the position in a long list. */
function stationSensors(first, station, place, app) {
  const history = sensorHistory(station, place.timeZone, app);
  const list = h("div", { class: "sensor-list", role: "radiogroup", "aria-label": "Sensor" });
  const both = h("div", { class: "sensors" }, list, history);
  const none = empty("This station has no readings.");
  const rows = new Map();
  let sensors = first;
  let chosen = null;

  function choose(name) {
    chosen = name;
    history.show(() => sensors.find((sensor) => sensor.name === name));
  }

  function show() {
    const names = sensors.map(({ name }) => name);
    for (const name of [...rows.keys()].filter((one) => !names.includes(one))) {
      rows.get(name).remove();
      rows.delete(name);
    }
    sensors.forEach((sensor, at) => {
      if (!rows.has(sensor.name)) {
        rows.set(sensor.name, sensorRow(sensor, choose, app.setup));
        list.insertBefore(rows.get(sensor.name), list.children[at] ?? null);
      }
      rows.get(sensor.name).show(sensor);
    });
    both.hidden = names.length === 0;
    none.hidden = !both.hidden;
    if (names.length > 0 && !names.includes(chosen)) {
      rows.get(names[0]).control.checked = true;
      choose(names[0]);
    }
  }

  const problem = h("p", { class: "fault", role: "status" });
  async function refresh() {
    try {
      sensors = await readSensors(station, app);
      fill(problem);
    } catch (error) {
      fill(problem, `These values could not be refreshed. ${error.message}`);
    }
    if (!app.signal.aborted) show();
  }

  const timer = setInterval(() => document.hidden || refresh(), REFRESH_EVERY);
  app.signal.addEventListener("abort", () => clearInterval(timer));
  show();
  return [both, none, problem];
}

/** A radio button, so that a long list is one stop for Tab, and the arrow keys move within it. */
function sensorRow({ name, label }, choose, setup) {
  const [value, age] = [h("strong", {}), h("small", {})];
  const radio = h("input", { type: "radio", name: "sensor", onchange: () => choose(name) });
  const row = h("label", {}, radio, h("span", {}, label, " ", age), " ", value);
  row.show = (sensor) => {
    fill(value, measure(sensor.value, sensorUnit(sensor, setup))).classList.toggle("muted", isStale(sensor));
    fill(age, Date.now() - Date.parse(sensor.time) > SHOW_AGE_AFTER && ago(sensor.time));
  };
  return row;
}
