// Helpers that fetch JSON. They turn every failure into an `ApiError`, whose message can be shown to the
// user. A request that the caller aborts throws the abort reason instead.

// This is longer than the gateway's own timeout for its slowest subgraph.
const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  /** `code` is the `extensions.code` of a GraphQL error. */
  constructor(message, code) {
    super(message);
    this.code = code;
  }

  /** Builds an error from the first entry of a GraphQL response's `errors` list. */
  static from([first]) {
    return new ApiError(first.message, first.extensions?.code);
  }
}

export async function fetchJson(url, { signal, ...options } = {}) {
  const signals = [AbortSignal.timeout(TIMEOUT_MS), signal].filter(Boolean);
  let response;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.any(signals) });
    return { status: response.status, body: await response.json() };
  } catch {
    signal?.throwIfAborted();
    throw new ApiError(
      response ? `The server answered ${response.status}.` : "The server cannot be reached.",
    );
  }
}

/** Fetches from a route other than /graphql. Those routes report errors as problem details (RFC 9457). */
export async function fetchResource(url, options) {
  const { status, body } = await fetchJson(url, options);
  if (status !== 200) throw new ApiError(body.detail ?? `The server answered ${status}.`);
  return body;
}
