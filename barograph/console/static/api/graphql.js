// The GraphQL client for queries and mutations. Values are always sent as variables, and never interpolated
// into the document. Components use store/queries.js, which builds on this.

import { isCurrentSession, SIGNED_OUT, state, update } from "../store/state.js";
import { ApiError, fetchJson, plainSentence } from "./http.js";

/**
 * Returns the response's `data`, or throws its first error.
 *
 * With `partial`, errors are ignored as long as one root field is not null, so that an outage of one subgraph
 * blanks only its own fields. If the server rejects the browser's session, the session ends and a query is
 * sent again without it. A request that is given its `session` is never sent as anyone else.
 */
export async function request(query, variables = {}, { signal, partial = false, session } = {}) {
  const post = (sentAs) =>
    fetchJson("graphql", {
      method: "POST",
      headers: { "content-type": "application/json", ...credentialHeaders(sentAs) },
      body: JSON.stringify({ query, variables }),
      signal,
    });
  const sentAs = session ?? state.session;
  let response = await post(sentAs);
  if (response.status === 401 || response.status === 409) {
    if (isCurrentSession(sentAs)) await endSession(sentAs, response.status);
    if (session || query.startsWith("mutation")) throw rejection(sentAs, response);
    response = await post(state.session);
  }
  signal?.throwIfAborted();
  const { data, errors } = response.body;
  const hasData = Object.values(data ?? {}).some((value) => value !== null);
  if (errors && !(partial && hasData)) throw ApiError.from(errors);
  if (!data) throw new ApiError(response.body.detail ?? `The server answered ${response.status}.`);
  return data;
}

/**
 * A page cannot read the session cookie, which may have expired or been replaced. So it names the user that
 * it shows, and the server answers 409 if the cookie is not that user's.
 */
export function credentialHeaders({ token, me }) {
  if (token) return { authorization: `Bearer ${token}` };
  return me ? { "barograph-user": me.id } : {};
}

export async function deleteSessionCookie() {
  const response = await fetch("auth/logout", { method: "POST", redirect: "manual" }).catch(() => null);
  if (response?.type !== "opaqueredirect")
    throw new ApiError("You are still signed in, because the server cannot be reached.");
}

async function endSession({ me, token }, status) {
  // The server rejects an invalid cookie even for public fields. After a 409, the cookie is another user's.
  if (status === 401 && !token) await deleteSessionCookie().catch(() => {});
  if (me && isCurrentSession({ me, token })) update({ session: { ...SIGNED_OUT, hasEnded: true } });
}

/** A token that has not been accepted yet is rejected with the server's reason. */
function rejection({ me }, { body }) {
  const message = me ? "Your session has ended. Sign in again." : plainSentence(body.errors[0].message);
  return new ApiError(message, "UNAUTHENTICATED");
}
