// The history of a subject: a location or one station, given as `{ type, id, name, location }`, where `type`
// is its GraphQL type. As all weather in the store, it is metric.

import { request } from "../api/graphql.js";
import { addToDay, startOfStep } from "../ui/calendar.js";
import { stationName } from "../ui/labels.js";
import { inWholeSteps, periodUpTo, PRESETS, stepsFor, usualStep } from "../ui/periods.js";
import { delay, HOUR, MINUTE, SECOND } from "../ui/time.js";
import { query } from "./queries.js";
import { load, resource } from "./resources.js";
import { update } from "./state.js";
import { liveReadings } from "./weather.js";

const SERIES_FIELDS = `measurements(names: $names, from: $from, to: $to, step: $step) {
  name label unit aggregation points { time value min max modelled }
}`;
const EXTENT_WITHIN = "within: historyExtent(names: $names, from: $from, to: $to) { from to }";
const EXTENTS_AROUND = `before: historyExtent(names: $names, to: $from) { from to }
  after: historyExtent(names: $names, from: $to) { from to }`;
// Retention deletes raw readings first, and then hours.
const KEPT_LONGER = { RAW: "HOUR", HOUR: "DAY" };
const SENSORS_QUERY =
  "query Sensors($id: ID!) { station(id: $id) { lastSeenAt sensors { name label value unit time } } }";
// Holding an arrow key moves through many sensors or periods, and a query for each would use up the quota.
const DEBOUNCE_MS = 150;
// The subscription announces only a location's conditions, which come from one station at a time and leave
// out most sensors. So both are also polled. The server's cache answers until there is a new reading.
const SENSORS_REFRESH = 3 * SECOND;
const HISTORY_REFRESH = 5 * SECOND;
// A station in a storm reports every second. The pause also lets the server summarize the reading.
const HISTORY_PAUSE = 2 * SECOND;
const SENSORS_PAUSE = SECOND;

export function locationSubject(location) {
  return { type: "Location", id: location.id, name: location.name, location };
}

export function stationSubject(station, location) {
  return { type: "Station", id: station.id, code: station.code, name: stationName(station), location };
}

/** Returns a resource with the `station` and the latest value of each of its `sensors`. */
export function liveSensors({ id, location }) {
  const result = query(SENSORS_QUERY, { id }, { refreshMs: SENSORS_REFRESH });
  reloadAfterChange(`sensors ${id}`, result, liveReadings(location).data.at(-1), SENSORS_PAUSE);
  return result;
}

/**
 * Returns a resource with the history of the measurements `names`, over a `preset` or a fixed `period`. The
 * `step` is optional. Its data has:
 *
 * - `period`, the one that was asked for, and `shown`, which is that widened to whole steps.
 * - `step` and `series`. If the step is longer than was wanted, `longerBecause` is "tooMany" or "deleted".
 * - `before` and `after`, if there are no points: the extent of the readings on each side, or null.
 */
export function historyQuery(operationName, subject, selection) {
  const key = JSON.stringify([operationName, subject.id, selection]);
  // An import can change the past, but a live reading cannot.
  const isCurrent = !selection.period || selection.period.to > Date.now() - MINUTE;
  const result = load(key, (signal) => fetchHistory(operationName, subject, selection, signal), {
    refreshMs: isCurrent ? (history) => HISTORY_REFRESH + extraPause(history) : MINUTE,
    delayMs: DEBOUNCE_MS,
  });
  const pause = HISTORY_PAUSE + extraPause(result.data);
  if (isCurrent) reloadAfterChange(key, result, newestReading(subject), pause);
  return result;
}

/** Each point adds a millisecond, so that a large chart does not use up the caller's quota in a storm. */
function extraPause(history) {
  return (history?.series ?? []).reduce((sum, { points }) => sum + points.length, 0);
}

/** Returns a value that changes with each new reading of the subject. */
function newestReading(subject) {
  if (subject.type === "Location") return liveReadings(subject.location).data.at(-1);
  const sensors = liveSensors(subject).data?.station?.sensors ?? [];
  return Math.max(...sensors.map(({ time }) => Date.parse(time)));
}

/** As the `reloadOn` option of `load`, but it pauses first, and lets its previous request finish. */
function reloadAfterChange(key, result, newest, pause) {
  const follower = resource(`follower of ${key}`, (created) => (created.loadedAfter = newest));
  if (follower.isBusy || follower.loadedAfter === newest) return;
  Object.assign(follower, { isBusy: true, loadedAfter: newest });
  delay(pause)
    .then(result.reload)
    .then(() => {
      follower.isBusy = false;
      update();
    });
}

async function fetchHistory(operationName, subject, { names, preset, period: fixed, step }, signal) {
  const zone = subject.location.timeZone;

  async function fetchFields(declarations, fields, variables) {
    const text = `query ${operationName}($id: ID!, $names: [String!]!${declarations}) {
      node(id: $id) { ... on ${subject.type} { ${fields} } }
    }`;
    return (await request(text, { id: subject.id, names, ...variables }, { signal })).node;
  }

  async function fetchSeries(period, step) {
    const shown = inWholeSteps(period, step, zone);
    const declarations = ", $from: DateTime!, $to: DateTime!, $step: Step!";
    const { measurements } = await fetchFields(declarations, SERIES_FIELDS, { ...asText(shown), step });
    return { shown, step, series: measurements };
  }

  async function presetPeriod() {
    if (preset !== "all") return periodUpTo(Date.now(), PRESETS[preset].length, zone);
    const extent = asPeriod(
      (await fetchFields("", "historyExtent(names: $names) { from to }")).historyExtent,
    );
    if (!extent) return periodUpTo(Date.now(), PRESETS.month.length, zone);
    return { from: startOfStep(extent.from, "DAY", zone), to: addToDay(extent.to - 1, zone, { days: 1 }) };
  }

  // The number of readings is not known beforehand, and the API returns at most 10,000.
  function fetchWithinLimit(period, step) {
    return fetchSeries(period, step).catch(async (error) => {
      if (step !== "RAW" || !["BAD_USER_INPUT", "LIMIT_EXCEEDED"].includes(error.code)) throw error;
      return { ...(await fetchSeries(period, "HOUR")), longerBecause: "tooMany" };
    });
  }

  async function fetchExtents(period, fields) {
    const extents = await fetchFields(", $from: DateTime!, $to: DateTime!", fields, asText(period));
    return Object.fromEntries(Object.entries(extents).map(([name, extent]) => [name, asPeriod(extent)]));
  }

  // Retention deletes the oldest data first, so only the period's first hour with readings is checked.
  async function isPartlyDeleted(history) {
    const { shown, step } = history;
    const to = hasPoints(history) ? startOfStep(firstPointTime(history), "HOUR", zone) : shown.to;
    if (to <= shown.from) return false;
    const { within } = await fetchExtents({ from: shown.from, to }, EXTENT_WITHIN);
    if (!within) return false;
    // That hour's readings may only lie outside the period.
    return !hasPoints(await fetchWithinLimit({ from: within.from, to: within.from + HOUR }, step));
  }

  const period = fixed ?? (await presetPeriod());
  let history = await fetchWithinLimit(period, stepsFor(period).includes(step) ? step : usualStep(period));
  while (history.step in KEPT_LONGER && (await isPartlyDeleted(history)))
    history = { ...(await fetchSeries(period, KEPT_LONGER[history.step])), longerBecause: "deleted" };
  return {
    period,
    ...history,
    ...(!hasPoints(history) && (await fetchExtents(history.shown, EXTENTS_AROUND))),
  };
}

/** Returns Infinity if there are no points. */
export function firstPointTime({ series }) {
  return Math.min(...series.flatMap(({ points }) => points.slice(0, 1).map(({ time }) => Date.parse(time))));
}

export function hasPoints({ series }) {
  return series.some(({ points }) => points.length > 0);
}

function asText({ from, to }) {
  return { from: new Date(from).toISOString(), to: new Date(to).toISOString() };
}

function asPeriod(range) {
  return range && { from: Date.parse(range.from), to: Date.parse(range.to) };
}
