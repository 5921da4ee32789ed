// GraphQL subscriptions that resume after a lost connection, a server restart or a change of user.

import { request } from "../api/graphql.js";
import { subscribeOnce } from "../api/socket.js";
import { SECOND } from "../ui/time.js";
import { reportConnected, waitToRetry } from "./resources.js";
import { update } from "./state.js";

// A subscription that ran for this long was working, so its next retry is quick again.
const STABLE_AFTER = 10 * SECOND;
// The protocol does not confirm a subscription, so one that is not refused within this time is running.
const ACCEPTED_AFTER = 2 * SECOND;

let offlineCount = 0;

/**
 * Keeps a subscription running until `signal` aborts, and sets `resource.error` while it is not running.
 * `variables` is a function that is awaited before each attempt, so it can supply the latest cursor.
 */
export async function subscribe(resource, { query, variables, signal, onData, onError }) {
  let [failures, isOffline, acceptTimer] = [0, false, null];

  function setOffline(value) {
    offlineCount += Number(value) - Number(isOffline);
    isOffline = value;
  }

  function clearError() {
    resource.error = null;
    update();
  }

  function onOpen() {
    // If the server refused the last attempt, it will probably refuse this one too.
    if (resource.error && !isOffline) acceptTimer = setTimeout(clearError, ACCEPTED_AFTER);
    else clearError();
    setOffline(false);
    reportConnected();
  }

  signal.addEventListener("abort", () => {
    const wasLast = isOffline && offlineCount === 1;
    setOffline(false);
    // No subscription is left that could notice the connection returning.
    if (wasLast) update({ isOffline: false });
  });
  while (!signal.aborted) {
    const startedAt = Date.now();
    try {
      await subscribeOnce({ query, variables: await variables(), signal, onOpen, onData });
    } catch (error) {
      clearTimeout(acceptTimer);
      if (signal.aborted) return;
      if (error.code === "SESSION_CHANGED") continue;
      resource.error = error;
      onError?.(error);
      setOffline(error.code === "UNREACHABLE");
      update({ isOffline: offlineCount > 0 });
      // Any request finds out whether the session has ended.
      if (error.code === "UNAUTHENTICATED")
        await request("query SessionCheck { __typename }").catch(() => {});
    }
    failures = Date.now() - startedAt > STABLE_AFTER ? 1 : failures + 1;
    await waitToRetry(failures);
  }
}
