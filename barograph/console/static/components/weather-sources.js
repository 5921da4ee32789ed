// Whether the server has any weather to show, which decides if its home page is the first-run page.

import { fetchResource } from "../api/http.js";
import { load } from "../store/resources.js";
import { state, update } from "../store/state.js";
import { MINUTE, SECOND } from "../ui/time.js";

const POLL_EVERY = 2 * SECOND;

export function fetchesWeather() {
  return state.setup.isLive || state.setup.fetchesWeather;
}

/**
 * Returns a resource whose data is true if the server has a provider, is the demo, or has stored a reading, a
 * forecast or a warning. A station that has never reported does not count.
 */
export function weatherPresence() {
  if (state.demo || fetchesWeather()) return { data: true };
  const fetchPresence = async (signal) =>
    (await fetchResource("console/stored-weather.json", { signal })).hasWeather;
  return load("weather presence", fetchPresence, {
    refreshMs: (isPresent) => (isPresent ? MINUTE : POLL_EVERY),
  });
}

/** Returns a resource that updates `state.setup` soon after the user restarts the server with other flags. */
export function watchForRestart() {
  async function refreshSetup(signal) {
    const setup = await fetchResource("console/setup.json", { signal });
    update({ setup, demo: setup.isDemo ? state.demo : null });
    return true;
  }

  return load("restart", refreshSetup, { refreshMs: POLL_EVERY });
}
