// Turns Web Push on and off for this browser, and manages the user's devices (the browsers that are
// registered for push). The service worker in push-worker.js displays the notifications.

import { request } from "./graphql.js";
import { ApiError } from "./http.js";

const WORKER_PATH = "console/push-worker.js";
// This lock keeps any tab from ending a new subscription before the server knows it.
const LOCK_NAME = "barograph.push";
const DEVICES_QUERY = "query Devices { me(create: false) { devices { id endpoint failing } } }";
const ADD_DEVICE = `mutation AddDevice($endpoint: String!, $p256dh: String!, $auth: String!) {
  addDevice(endpoint: $endpoint, p256dh: $p256dh, auth: $auth)
}`;
const REMOVE_DEVICE = "mutation RemoveDevice($id: ID!) { removeDevice(id: $id) }";

export const canPush = "serviceWorker" in navigator && "PushManager" in window;

// The Content-Security-Policy requires Trusted Types, so a worker's URL must come from this policy.
const workerUrl =
  window.trustedTypes
    ?.createPolicy("push-worker", { createScriptURL: () => WORKER_PATH })
    .createScriptURL("") ?? WORKER_PATH;

/**
 * Returns the user's devices, each with an added `isThisBrowser` flag. A device is `failing` if the last
 * delivery to it failed.
 */
export async function fetchDevices(signal) {
  const [{ me }, subscription] = await Promise.all([
    request(DEVICES_QUERY, {}, { signal }),
    browserSubscription(),
  ]);
  return (me?.devices ?? []).map((device) => ({
    ...device,
    isThisBrowser: device.endpoint === subscription?.endpoint,
  }));
}

export async function enablePush() {
  if ((await Notification.requestPermission()) !== "granted") {
    throw new ApiError("This browser blocks notifications from this site. Allow them in its settings.");
  }
  const { pushPublicKey } = await request("query PushKey { pushPublicKey }");
  const registration = await activeRegistration();
  await navigator.locks.request(LOCK_NAME, async () => {
    // Never reuse an existing subscription: it may belong to another user, or to another server key.
    await (await registration.pushManager.getSubscription())?.unsubscribe();
    const subscription = await registration.pushManager.subscribe({
      userVisibleOnly: true,
      applicationServerKey: pushPublicKey,
    });
    const { endpoint, keys } = subscription.toJSON();
    await request(ADD_DEVICE, { endpoint, ...keys });
  });
}

export async function disablePush() {
  const subscription = await browserSubscription();
  if (!subscription) return;
  await subscription.unsubscribe();
  const device = (await fetchDevices()).find(({ endpoint }) => endpoint === subscription.endpoint);
  if (device) await removeDevice(device);
}

/**
 * Ends this browser's push subscription unless it belongs to the signed-in user. A user whose session expired
 * still gets their notifications, but only until someone else signs in here.
 */
export async function dropForeignPushSubscription() {
  if (!(await browserSubscription())) return;
  await navigator.locks.request(LOCK_NAME, async () => {
    const subscription = await browserSubscription();
    if (subscription && !(await fetchDevices()).some(({ isThisBrowser }) => isThisBrowser))
      await subscription.unsubscribe();
  });
}

export function removeDevice({ id }) {
  return request(REMOVE_DEVICE, { id });
}

async function browserSubscription() {
  if (!canPush) return null;
  // This fails in a browser that blocks the site's storage, and such a browser has no subscription.
  const registration = await navigator.serviceWorker.getRegistration(WORKER_PATH).catch(() => null);
  return registration?.pushManager.getSubscription();
}

/**
 * Registers the service worker and waits until it is active. `serviceWorker.ready` would never resolve,
 * because it waits for a worker that controls the page, and this one only receives push messages.
 */
async function activeRegistration() {
  const registration = await navigator.serviceWorker.register(workerUrl);
  while (!registration.active) {
    const worker = registration.installing ?? registration.waiting;
    if (!worker)
      throw new ApiError("The browser could not start the service worker that receives notifications.");
    await new Promise((resolve) => worker.addEventListener("statechange", resolve, { once: true }));
  }
  return registration;
}
