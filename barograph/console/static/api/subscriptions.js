// GraphQL subscriptions that reconnect with exponential backoff after a lost connection or a server restart.

import { delay } from "../ui/time.js";
import { request } from "./graphql.js";
import { subscribeOnce } from "./socket.js";

const INITIAL_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 10_000;

/** Dispatches `change` events whose `detail` is true while any subscription is waiting to reconnect. */
export const connectionEvents = new EventTarget();
const interrupted = new Set();

/**
 * Keeps a subscription running until `signal` aborts. `variables` is a function that is called and awaited
 * before each attempt, so it can supply the latest cursor.
 */
export async function subscribeWithRetry({ query, variables, signal, onData, onError }) {
  const subscriptionId = Symbol();
  const clearInterrupted = () => setInterrupted(subscriptionId, false);
  signal.addEventListener("abort", clearInterrupted);
  let backoffMs = INITIAL_BACKOFF_MS;
  while (!signal.aborted) {
    const startedAt = Date.now();
    try {
      await subscribeOnce({ query, variables: await variables(), signal, onOpen: clearInterrupted, onData });
    } catch (error) {
      if (signal.aborted) return;
      setInterrupted(subscriptionId, true);
      onError?.(error);
      if (error.code === "UNAUTHENTICATED") await checkSession();
    }
    if (Date.now() - startedAt > MAX_BACKOFF_MS) backoffMs = INITIAL_BACKOFF_MS;
    // Add jitter, so that the clients of a restarted server do not all reconnect at once.
    await delay(backoffMs * (0.5 + Math.random() / 2));
    backoffMs = Math.min(2 * backoffMs, MAX_BACKOFF_MS);
  }
}

/**
 * Sends a trivial query, because `request` discards an expired token as a side effect. A failure is ignored,
 * since the next rejected attempt to subscribe calls this again.
 */
function checkSession() {
  return request("query SessionCheck { __typename }").catch(() => {});
}

function setInterrupted(subscriptionId, isInterrupted) {
  if (isInterrupted) interrupted.add(subscriptionId);
  else interrupted.delete(subscriptionId);
  connectionEvents.dispatchEvent(new CustomEvent("change", { detail: interrupted.size > 0 }));
}
