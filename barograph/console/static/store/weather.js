// A location's weather. It is the same for every user, and is stored in metric units. ui/units.js converts it
// for display, so a change of units needs no request.

import { fetchLocation, hasValues, READING_FIELDS } from "../api/locations.js";
import { HOUR, localDate, MINUTE, SECOND } from "../ui/time.js";
import { load, resource } from "./resources.js";
import { update } from "./state.js";
import { subscribe } from "./subscriptions.js";

const CONDITIONS_SUBSCRIPTION = `subscription Conditions($id: ID!) {
  conditions(locationId: $id) { ${READING_FIELDS} }
}`;
const TODAY_FIELDS = `current { ${READING_FIELDS} }
  today { date high low windSpeed windGust uvIndex sunrise sunset }`;
// As on the server, an older value is out of date.
export const STALE_AFTER = 2 * HOUR;
const KEEP_READINGS_FOR = 7 * MINUTE;
// For each status of a forecast, the first and the longest pause before asking again. The pause doubles each
// time. A server started with `--live` fetches a forecast when it is first asked for.
const STATUS_PAUSES = {
  PENDING: [SECOND, 15 * SECOND],
  STALE: [3 * SECOND, 10 * MINUTE],
  // Asking may cause another fetch, which counts towards the visitor's quota.
  OVER_QUOTA: [MINUTE, 10 * MINUTE],
  PROVIDER_FAILING: [MINUTE, 10 * MINUTE],
};
const DEFAULT_PAUSES = [10 * MINUTE, 10 * MINUTE];

/**
 * Returns a resource with some fields of one location. `variables` is a function that returns the values of
 * the variables in those fields. The other options are those of `load`.
 */
export function locationQuery(operationName, { id }, fields, { variables, ...options } = {}) {
  const fetchData = (signal) =>
    fetchLocation(operationName, id, fields, { variables: variables?.(), signal });
  return load(`${operationName} ${id}`, fetchData, options);
}

/**
 * As `locationQuery`, for fields that include the forecast. It reloads when the forecast's status changes.
 */
export function forecastQuery(operationName, location, fields, { reloadOn, ...options } = {}) {
  const { status, changes } = forecastStatus(location);
  return locationQuery(operationName, location, fields, {
    ...options,
    reloadOn: `${changes} ${reloadOn}`,
    // Without a fresh forecast, each query may cause another fetch, which counts towards the visitor's quota.
    refreshMs: ["OVER_QUOTA", "PROVIDER_FAILING"].includes(status) ? 10 * MINUTE : options.refreshMs,
  });
}

/** Returns the forecast's `status`, which is null until it is known, and how often it has changed since. */
export function forecastStatus({ id }) {
  async function fetchStatus(signal, previous) {
    const { forecastStatus: status } = await fetchLocation("ForecastStatus", id, "forecastStatus", {
      signal,
    });
    if (previous?.status === status) return { ...previous, repeats: previous.repeats + 1 };
    return { status, repeats: 0, changes: previous ? previous.changes + 1 : 0 };
  }

  function refreshMs({ status, repeats }) {
    const [first, longest] = STATUS_PAUSES[status] ?? DEFAULT_PAUSES;
    return Math.min(first * 2 ** repeats, longest);
  }

  return load(`ForecastStatus ${id}`, fetchStatus, { refreshMs }).data ?? { status: null, changes: 0 };
}

/**
 * Returns a resource with the location's latest readings, oldest first, as they arrive. If the newest is
 * deleted, the server sends the previous one, or a reading without values if there is none. `deletions`
 * counts those cases.
 */
export function liveReadings({ id }) {
  return resource(`readings ${id}`, (live, signal) => {
    Object.assign(live, { data: [], deletions: 0 });

    function onData({ conditions: reading }) {
      const [time, previous] = [Date.parse(reading.time), live.data.at(-1)];
      if (previous && (time < Date.parse(previous.time) || (hasValues(previous) && !hasValues(reading))))
        live.deletions++;
      const isKept = (other) =>
        Date.parse(other.time) < time && Date.parse(other.time) > time - KEEP_READINGS_FOR;
      live.data = [...live.data.filter(isKept), reading];
      update();
    }

    subscribe(live, { query: CONDITIONS_SUBSCRIPTION, variables: () => ({ id }), signal, onData });
  });
}

/** Returns the location's current reading, or null. `queried` is its `current` field from a query. */
export function currentReading(location, queried) {
  const { data, error } = liveReadings(location);
  const live = data.at(-1);
  const isBehind = !live || (error && queried && Date.parse(queried.time) > Date.parse(live.time));
  const reading = isBehind ? queried : live;
  return reading && hasValues(reading) ? reading : null;
}

/** Returns a resource with the location's `current` reading, and the extremes of `today`. */
export function todaysWeather(location) {
  const date = localDate(Date.now(), location.timeZone);
  const result = forecastQuery("Current", location, TODAY_FIELDS, {
    refreshMs: location.stations?.length > 0 ? 15 * SECOND : MINUTE,
    reloadOn: `${date} ${liveReadings(location).deletions}`,
  });
  const current = currentReading(location, result.data?.current);
  const data = result.data && { current, today: includingReading(result.data.today, current, location) };
  return { ...result, data };
}

/** A live reading arrives before the day's summary has been reloaded, so it may be a new high or low. */
function includingReading(today, reading, { timeZone }) {
  if (!today || reading?.temperature == null || reading.modelled || reading.distanceKm) return today;
  if (localDate(Date.parse(reading.time), timeZone) !== today.date) return today;
  const { temperature } = reading;
  return {
    ...today,
    high: Math.max(today.high ?? temperature, temperature),
    low: Math.min(today.low ?? temperature, temperature),
  };
}
