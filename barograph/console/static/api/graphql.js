// The GraphQL client for queries and mutations. Values are always sent as variables, and never interpolated
// into the document.

import { authHeaders, clearCredentials, notifyCredentialsChanged } from "./credentials.js";
import { ApiError, fetchJson } from "./http.js";

/**
 * Returns the response's `data`, or throws its first error.
 *
 * With `partial`, errors are ignored as long as one root field is not null, so that an outage of one subgraph
 * blanks only its own fields. If `token` is given, it is sent instead of the session's token.
 */
export async function request(query, variables = {}, { signal, partial = false, token } = {}) {
  const post = () =>
    fetchJson("graphql", {
      method: "POST",
      headers: { "content-type": "application/json", ...authHeaders(token) },
      body: JSON.stringify({ query, variables }),
      signal,
    });
  let response = await post();
  // The server rejects an expired token even for public fields, so discard it and retry anonymously.
  if (response.status === 401 && !token) {
    await clearCredentials();
    response = await post();
    if (response.status !== 401) notifyCredentialsChanged("Your session has ended. Sign in again.");
  }
  const { data, errors } = response.body;
  const hasData = Object.values(data ?? {}).some((value) => value !== null);
  if (errors && !(partial && hasData)) throw ApiError.from(errors);
  if (!data) throw new ApiError(response.body.detail ?? `The server answered ${response.status}.`);
  return data;
}
