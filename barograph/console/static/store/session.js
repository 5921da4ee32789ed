// The session: signing in and out, and keeping the signed-in user's profile and units up to date.
//
// A user has either a bearer token or a session cookie, which scripts cannot read. api/graphql.js sends the
// credentials, and ends a session that the server rejects.

import { deleteSessionCookie, request } from "../api/graphql.js";
import { ApiError, fetchResource } from "../api/http.js";
import { disablePush, dropForeignPushSubscription } from "../api/push.js";
import { SECOND } from "../ui/time.js";
import { mutate } from "./queries.js";
import { load, reportChange } from "./resources.js";
import { route } from "./route.js";
import { deleteDraftsOf, isCurrentSession, me, sessionKey, SIGNED_OUT, state, update } from "./state.js";
import { toast } from "./toasts.js";

const SESSION_QUERY = `query Session($create: Boolean!) {
  isOperator
  me(create: $create) {
    id name units locations { id } alertSubscriptions { location { id name } minSeverity kinds }
  }
}`;
const SET_UNITS = "mutation SetUnits($units: Units) { updateProfile(units: $units) { id } }";

/**
 * Returns the resource that keeps `state.session` up to date. A mutation of the user's profile, saved
 * locations or alert subscriptions must report a change to its topic, "session".
 */
export function watchSession() {
  // The user may change these on another device too, so they are also loaded for each page.
  const reloadOn = `${sessionKey()} ${route().path}`;
  return load("session", refreshSession, { topic: "session", refreshMs: 20 * SECOND, reloadOn });
}

async function refreshSession(signal) {
  const { session } = state;
  if (!session.token && !session.me && !state.setup.hasProvider) return true;
  const fetched = await fetchSession(session, signal);
  if (!fetched || !isCurrentSession(session)) return true;
  if (fetched.me) {
    await saveSession({ ...session, ...fetched });
  } else {
    deleteDraftsOf(session.me);
    await signOut();
    toast("This account has been deleted.", { key: "deleted" });
  }
  return true;
}

/** Returns the user and whether they are an operator, or null if the credentials name no user. */
async function fetchSession(session, signal) {
  try {
    // Only a new sign-in creates a profile. Otherwise any open tab would recreate a deleted account.
    return await request(SESSION_QUERY, { create: !session.me }, { session, signal });
  } catch (error) {
    if (error.code === "UNAUTHENTICATED") return null;
    throw error;
  }
}

async function saveSession(session) {
  const { id, units } = session.me;
  update({ session: { ...session, hasEnded: false } });
  if (state.unsavedUnits !== id) update({ units: units ?? state.units });
  else if (units === state.units) update({ unsavedUnits: null });
  else saveUnits();
  await dropForeignPushSubscription();
}

export function changeUnits(units) {
  update({ units, unsavedUnits: me()?.id ?? null });
  if (me()) saveUnits();
}

/**
 * Each refresh of the session sends the units again until they are saved. So a failure is ignored, and must
 * not cause a refresh, which would repeat it without a pause.
 */
function saveUnits() {
  mutate(SET_UNITS, { units: state.units }).then(
    () => reportChange("session"),
    () => {},
  );
}

/** Checks the token with the server, and stores it only if the server accepts it. */
export async function signInWithToken(token) {
  if (!/^[\w-]+\.[\w-]+\.[\w-]+$/.test(token)) {
    throw new ApiError("That is not an access token, which has three parts with dots between them.");
  }
  const session = { ...SIGNED_OUT, token };
  await saveSession({ ...session, ...(await request(SESSION_QUERY, { create: true }, { session })) });
}

export async function signInToDemo() {
  const { token } = await fetchResource("demo/token", { method: "POST" });
  await signInWithToken(token);
}

/** The provider sends the browser back to `hash`, a page of the console. */
export function providerSignInUrl(hash = location.hash) {
  return `auth/login?${new URLSearchParams({ return_to: location.pathname + hash })}`;
}

export async function signOut() {
  // The next person at this browser must not get this user's alerts. A failure must not prevent signing out.
  await disablePush().catch(() => {});
  // Only the server can delete a cookie, so a cookie's session stays if the server cannot be reached.
  await deleteSessionCookie().catch((error) => {
    if (!state.session.token) throw error;
  });
  update({ session: SIGNED_OUT });
}

export function dismissEndedSession() {
  update({ session: SIGNED_OUT });
}

export async function deleteAccount() {
  const user = me();
  await mutate("mutation DeleteAccount { deleteAccount }");
  deleteDraftsOf(user);
  await signOut();
}
