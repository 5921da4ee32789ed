// Turns Web Push on and off for this browser, and manages the user's devices (the browsers that are
// registered for push). The service worker in push-worker.js displays the notifications.

import { request } from "./graphql.js";
import { ApiError } from "./http.js";

const WORKER_PATH = "console/push-worker.js";
const DEVICES_QUERY = "query Devices { me { devices { id endpoint failing } } }";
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
  return me.devices.map((device) => ({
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
  // Never reuse an existing subscription: it may belong to another user, or to another server key.
  await (await registration.pushManager.getSubscription())?.unsubscribe();
  const subscription = await registration.pushManager.subscribe({
    userVisibleOnly: true,
    applicationServerKey: pushPublicKey,
  });
  const { endpoint, keys } = subscription.toJSON();
  await request(ADD_DEVICE, { endpoint, ...keys });
}

export async function disablePush() {
  const subscription = await browserSubscription();
  if (!subscription) return;
  await subscription.unsubscribe();
  const { me } = await request(DEVICES_QUERY);
  const device = me.devices.find(({ endpoint }) => endpoint === subscription.endpoint);
  if (device) await removeDevice(device);
}

export function removeDevice({ id }) {
  return request(REMOVE_DEVICE, { id });
}

async function browserSubscription() {
  const registration = canPush ? await navigator.serviceWorker.getRegistration(WORKER_PATH) : null;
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
