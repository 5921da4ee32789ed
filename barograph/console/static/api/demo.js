// A client for the routes that exist only under `barograph serve --demo`. They control the weather
// simulation. The simulated weather itself is read through GraphQL.

import { fetchResource } from "./http.js";

/** Fetches the demo's state, which lists the simulated locations and their storms. */
export function fetchDemo(signal) {
  return fetchResource("demo", { signal });
}

export function startStorm(locationId) {
  return fetchResource(`demo/storm?${new URLSearchParams({ place: locationId })}`, { method: "POST" });
}
