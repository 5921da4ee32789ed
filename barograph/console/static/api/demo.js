// A client for the routes that exist only under `barograph serve --demo`. They control the weather simulation
// and sign visitors in. The simulated weather itself is read through GraphQL.

import { fetchResource } from "./http.js";
import { signInWithToken } from "./session.js";

/** Fetches the demo's state, which lists the simulated locations and their storms. */
export function fetchDemo(signal) {
  return fetchResource("demo", { signal });
}

export function startStorm(locationId) {
  return fetchResource(`demo/storm?${new URLSearchParams({ place: locationId })}`, { method: "POST" });
}

export async function signInToDemo() {
  const { token } = await fetchResource("demo/token", { method: "POST" });
  await signInWithToken(token);
}
