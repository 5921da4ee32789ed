// Resources: the data that the page needs from the server, such as a query's result or a subscription.
//
// A component asks for a resource by its key while it renders. The first request starts the resource, and all
// components that ask for that key share it. It stops after the first render in which none asks for it. So a
// component never starts, stops or reloads anything itself.

import { delay, MINUTE, SECOND } from "../ui/time.js";
import { state, update } from "./state.js";

const MAX_RETRY_PAUSE = 10 * SECOND;
// Asking again soon cannot fix these errors, and may use up the caller's quota.
const LASTING_ERRORS = ["BAD_USER_INPUT", "FORBIDDEN", "LIMIT_EXCEEDED", "NOT_FOUND", "RATE_LIMITED"];

const resources = new Map();
const requestedKeys = new Set();
const otherTabs = new BroadcastChannel("barograph.resources");
let reconnection = Promise.withResolvers();

/**
 * Returns the resource with that key. If it is new, `start(resource, signal)` is called. That function sets
 * the resource's `data` and `error`, calls `update` after each change, and stops when `signal` aborts.
 */
export function resource(key, start) {
  requestedKeys.add(key);
  if (!resources.has(key)) {
    const created = { data: undefined, error: null, controller: new AbortController() };
    resources.set(key, created);
    start(created, created.controller.signal);
  }
  return resources.get(key);
}

/** Runs a render, and then stops the resources that it did not ask for. */
export function trackResources(render) {
  requestedKeys.clear();
  render();
  for (const [key, { controller }] of resources) {
    if (requestedKeys.has(key)) continue;
    controller.abort();
    resources.delete(key);
  }
}

/**
 * Returns a resource whose `data` is the result of `fetchData(signal, previousData)`, and is undefined until
 * the first result. After a failure it keeps its data, sets `error`, and tries again. It also loads again:
 *
 * - `refreshMs` after each result. That may be a function of the data and the number of results so far.
 * - When `reloadOn`, a string or number, differs from that of the previous render.
 * - When any tab reports a change to its `topic`, such as "posts".
 * - When the connection to the server returns.
 *
 * A hidden tab waits until it is shown again, because a query can cause a request to a weather provider.
 * `delayMs` delays the first request, so that none is sent for a choice that the user only passes through.
 */
export function load(key, fetchData, { refreshMs = MINUTE, reloadOn, topic, delayMs } = {}) {
  const loader = resource(key, (created, signal) => {
    Object.assign(created, { fetchData, refreshMs, reloadOn, topic });
    keepLoaded(created, signal, delayMs);
  });
  const isOutdated = loader.reloadOn !== reloadOn;
  Object.assign(loader, { fetchData, refreshMs, reloadOn });
  if (isOutdated) loader.reload();
  return loader;
}

function keepLoaded(loader, signal, delayMs) {
  let attempt = new AbortController();
  let [results, failures, timer] = [0, 0, null];

  function cancel() {
    attempt.abort();
    clearTimeout(timer);
  }

  function nextPause() {
    const { data, error, refreshMs } = loader;
    if (!error) return typeof refreshMs === "function" ? refreshMs(data, results) : refreshMs;
    return LASTING_ERRORS.includes(error.code) ? MINUTE : retryPause(failures);
  }

  async function run() {
    // A request that is still running may have been answered before the change that caused this one.
    cancel();
    const { signal: attemptSignal } = (attempt = new AbortController());
    const outcome = await loader.fetchData(attemptSignal, loader.data).then(
      (data) => ({ data, error: null }),
      (error) => ({ error }),
    );
    if (attemptSignal.aborted) return;
    Object.assign(loader, outcome);
    [results, failures] = outcome.error ? [results, failures + 1] : [results + 1, 0];
    timer = setTimeout(loader.reload, nextPause());
    update();
  }

  loader.reload = async () => {
    loader.isOverdue = document.hidden;
    if (!loader.isOverdue && !signal.aborted) await run();
  };
  signal.addEventListener("abort", cancel);
  if (delayMs) timer = setTimeout(run, delayMs);
  else run();
}

/** Reloads the resources of these topics in every tab, and waits for those of this tab. */
export async function reportChange(...topics) {
  otherTabs.postMessage({ topics });
  await reloadWhere(({ topic }) => topics.includes(topic));
}

function reloadWhere(matches) {
  return Promise.all([...resources.values()].filter(matches).map(({ reload }) => reload?.()));
}

/** Reloads everything if the connection has just returned, and makes every tab retry at once. */
export function reportConnected() {
  if (!state.isOffline) return;
  update({ isOffline: false });
  otherTabs.postMessage({ isReconnected: true });
  endRetryPauses();
  reloadWhere(() => true);
}

/** Waits before the next attempt, for longer after each failure, or until any tab has reconnected. */
export async function waitToRetry(failures) {
  await Promise.all([
    delay(retryPause(1)),
    Promise.race([delay(retryPause(failures)), reconnection.promise]),
  ]);
}

function retryPause(failures) {
  // The jitter keeps the clients of a restarted server from all retrying at once.
  return Math.min(250 * 2 ** failures, MAX_RETRY_PAUSE) * (0.5 + Math.random() / 2);
}

function endRetryPauses() {
  reconnection.resolve();
  reconnection = Promise.withResolvers();
}

function retryNow() {
  endRetryPauses();
  reloadWhere(({ error }) => error);
}

/** Returns the time, and renders the page again at each whole `step` of milliseconds. */
export function clock(step) {
  resource(`clock ${step}`, async (_, signal) => {
    while (!signal.aborted) {
      await delay(step - (Date.now() % step));
      if (!document.hidden) update();
    }
  });
  return Date.now();
}

/**
 * Returns an object for state that lasts only while its component is on the screen, such as a form's error.
 * Its `set(changes)` method changes it.
 */
export function viewState(key, initial = {}) {
  return resource(`view ${key}`, (created) => {
    const set = (changes) => {
      Object.assign(created.data, changes);
      update();
    };
    created.data = { ...initial, set };
  }).data;
}

otherTabs.onmessage = ({ data: { topics, isReconnected } }) =>
  isReconnected ? retryNow() : reloadWhere(({ topic }) => topics.includes(topic));
addEventListener("online", retryNow);
document.addEventListener("visibilitychange", () => {
  reloadWhere(({ isOverdue }) => isOverdue);
  update();
});
