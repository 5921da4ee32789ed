// The console's state, which every part of every page renders from. Any change renders the page again.
//
// The session, the units and the drafts are in local storage, so all tabs share them. A tab's own choices,
// such as a chart's period, are in its session storage, so they survive a reload and a visit to the sign-in
// provider. Data from the server is in resources.js and entities.js.

// In a session, `me` is the signed-in user, and `token` is their bearer token unless they have a cookie.
// `hasEnded` is true after the server ended the session, until someone signs in.
export const SIGNED_OUT = { me: null, isOperator: false, token: null, hasEnded: false };
const SHARED_DEFAULTS = {
  session: SIGNED_OUT,
  units: "METRIC",
  // The id of the user whose profile does not have the chosen units yet.
  unsavedUnits: null,
  drafts: {},
};
const MAX_DRAFTS = 50;
const MAX_CHOICES = 200;

const listeners = new Set();
// The values that the browser refused to store, because its storage is full or blocked. They last as long as
// this page.
const unstored = new Map();

export const state = {
  ...readShared(),
  choices: read("sessionStorage", "choices", {}),
  // The server's configuration, from setup.json. `demo` is null unless the server runs the demo.
  setup: null,
  demo: null,
  // Whether live updates are waiting for a connection to the server.
  isOffline: false,
  toasts: [],
};

/** Changes the state. Without arguments, it announces a change to a resource or an entity. */
export function update(changes = {}) {
  Object.assign(state, changes);
  for (const [name, value] of Object.entries(changes)) {
    if (name in SHARED_DEFAULTS) write("localStorage", name, value);
    else if (name === "choices") write("sessionStorage", name, value);
  }
  listeners.forEach((listener) => listener());
}

export function onUpdate(listener) {
  listeners.add(listener);
}

/** Returns the signed-in user, or null. */
export function me() {
  return state.session.me;
}

/** Returns a string that changes when another user signs in, or the same user does with another token. */
export function sessionKey({ me, token } = state.session) {
  return `${me?.id} ${token}`;
}

/** Returns whether a session is still the browser's. Another tab may have replaced it a moment ago. */
export function isCurrentSession(session) {
  return sessionKey(session) === sessionKey(readShared().session);
}

/** Returns whether a reload would lose the session or a draft. */
export function isStorageFailing() {
  return unstored.has("barograph.session") || unstored.has("barograph.drafts");
}

export function choice(name, fallback) {
  return state.choices[name] ?? fallback;
}

export function choose(name, value) {
  update({ choices: withEntry(state.choices, name, value, MAX_CHOICES) });
}

/** Returns what the signed-in user has typed into a form and not sent yet. No other user sees it. */
export function draft(name) {
  return state.drafts[`${me()?.id} ${name}`];
}

/** Saves any JSON value as a draft. Null deletes the draft. */
export function saveDraft(name, value) {
  update({ drafts: withEntry(state.drafts, `${me()?.id} ${name}`, value, MAX_DRAFTS) });
}

export function deleteDraftsOf({ id }) {
  const others = Object.entries(state.drafts).filter(([key]) => !key.startsWith(`${id} `));
  update({ drafts: Object.fromEntries(others) });
}

/** Returns a copy of the object with one entry set, and without the oldest entries beyond `limit`. */
function withEntry(object, key, value, limit) {
  const entries = Object.entries(object).filter(([other]) => other !== key);
  if (value !== null) entries.push([key, value]);
  return Object.fromEntries(entries.slice(-limit));
}

function readShared() {
  const defaults = Object.entries(SHARED_DEFAULTS);
  return Object.fromEntries(defaults.map(([name, fallback]) => [name, read("localStorage", name, fallback)]));
}

// A string is stored as it is, and an object as JSON. A storage is given by its name, because merely
// referring to a blocked one throws.
function read(storage, name, fallback) {
  const key = `barograph.${name}`;
  if (unstored.has(key)) return unstored.get(key);
  try {
    const text = window[storage].getItem(key);
    if (!(fallback instanceof Object)) return text ?? fallback;
    return text?.startsWith("{") ? JSON.parse(text) : fallback;
  } catch {
    return fallback;
  }
}

function write(storage, name, value) {
  const key = `barograph.${name}`;
  try {
    if (value === null) window[storage].removeItem(key);
    else window[storage].setItem(key, typeof value === "string" ? value : JSON.stringify(value));
    unstored.delete(key);
  } catch {
    unstored.set(key, value);
  }
}

// A page that the Back button restores has missed the storage events since it was left.
for (const type of ["storage", "pageshow"]) {
  addEventListener(type, ({ key }) => {
    // Another tab has stored a newer value.
    unstored.delete(key);
    Object.assign(state, readShared());
    update();
  });
}
