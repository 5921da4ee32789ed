// Follows a location's `forecastStatus`. A server started with `--live` fetches a forecast when it is first
// asked for, so the console keeps asking until the forecast has arrived.

import { delay, MINUTE, SECOND } from "../ui/time.js";
import { fetchLocation } from "./locations.js";

// For each status, the first and the longest pause before asking again. The pause doubles each time.
const PAUSES = {
  PENDING: [SECOND, 15 * SECOND],
  STALE: [3 * SECOND, 10 * MINUTE],
  UNKNOWN: [3 * SECOND, MINUTE],
  // Asking may cause another fetch, which counts towards the visitor's quota.
  OVER_QUOTA: [MINUTE, 10 * MINUTE],
  PROVIDER_FAILING: [MINUTE, 10 * MINUTE],
};
const DEFAULT_PAUSES = [10 * MINUTE, 10 * MINUTE];

/**
 * Returns an object with two methods. `get()` resolves to the latest status, which is UNKNOWN if the first
 * query failed. `onChange(listener)` registers a listener for the changes after the first status.
 */
export function watchForecastStatus(id, signal) {
  const listeners = [];
  const fetchStatus = () =>
    fetchLocation("ForecastStatus", id, "forecastStatus", { signal })
      .then(({ forecastStatus }) => forecastStatus)
      .catch(() => null);
  let latest = fetchStatus().then((status) => status ?? "UNKNOWN");

  async function poll() {
    let status = await latest;
    for (let attempt = 0; ; attempt++) {
      const [first, longest] = PAUSES[status] ?? DEFAULT_PAUSES;
      await delay(Math.min(first * 2 ** attempt, longest));
      // A tab that nobody is looking at must not cause fetches.
      while (document.hidden && !signal.aborted) await delay(SECOND);
      if (signal.aborted) return;
      const next = await fetchStatus();
      if (next && next !== status) {
        [status, latest, attempt] = [next, Promise.resolve(next), -1];
        listeners.forEach((listener) => listener());
      }
    }
  }

  poll();
  return { get: () => latest, onChange: (listener) => listeners.push(listener) };
}
