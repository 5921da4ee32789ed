// The user's session: loading the signed-in user, signing in, and signing out.

import { authHeaders, clearCredentials, notifyCredentialsChanged, saveToken } from "./credentials.js";
import { request } from "./graphql.js";
import { ApiError } from "./http.js";
import { disablePush } from "./push.js";

const SESSION_QUERY = "query Session { isOperator me { id name units } }";

export const ANONYMOUS = { me: null, isOperator: false };

/** `hasProvider` is true if the server has an OpenID provider, whose sign-in uses a cookie and no header. */
export async function fetchSession({ hasProvider }) {
  if (!hasProvider && !authHeaders().authorization) return ANONYMOUS;
  try {
    return await request(SESSION_QUERY);
  } catch (error) {
    if (error.code === "UNAUTHENTICATED") return ANONYMOUS;
    throw error;
  }
}

/** Checks the token with the server, and stores it only if the server accepts it. */
export async function signInWithToken(token) {
  if (!/^[\w-]+\.[\w-]+\.[\w-]+$/.test(token)) {
    throw new ApiError("That is not an access token, which has three parts with dots between them.");
  }
  await request(SESSION_QUERY, {}, { token });
  saveToken(token);
}

export function providerSignInUrl() {
  return `auth/login?${new URLSearchParams({ return_to: location.pathname })}`;
}

export async function signOut() {
  // Turn push off so that the next person at this browser does not get this user's alerts. Errors are
  // ignored, because they must not prevent signing out.
  await disablePush().catch(() => {});
  await clearCredentials();
  notifyCredentialsChanged();
}
