// The browser's credentials: either a bearer token in this tab's session storage, or a session cookie that
// scripts cannot read.

const STORAGE_KEY = "barograph.token";

/**
 * Dispatches `change` when the user or their profile changes. If the server ended the session, the event's
 * `detail` is a message for the user.
 */
export const credentialEvents = new EventTarget();

export function authHeaders(token = sessionStorage.getItem(STORAGE_KEY)) {
  return token ? { authorization: `Bearer ${token}` } : {};
}

export function saveToken(token) {
  sessionStorage.setItem(STORAGE_KEY, token);
  notifyCredentialsChanged();
}

export async function clearCredentials() {
  sessionStorage.removeItem(STORAGE_KEY);
  await fetch("auth/logout", { method: "POST", redirect: "manual" });
}

export function notifyCredentialsChanged(reason) {
  credentialEvents.dispatchEvent(new CustomEvent("change", { detail: reason }));
}
