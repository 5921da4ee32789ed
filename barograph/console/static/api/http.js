// Helpers that fetch JSON. They turn every failure into an `ApiError`, whose message can be shown to the
// user. A request that the caller aborts throws the abort reason instead.

// This is longer than the gateway's own timeout for its slowest subgraph.
const TIMEOUT_MS = 30_000;

// The API words these errors for programmers, and none has a cause that a user could act on.
const PLAIN_MESSAGES = {
  UNAUTHENTICATED: "You are not signed in.",
  SUBGRAPH_UNAVAILABLE: "Part of the server is not answering.",
  RATE_LIMITED: "There have been too many requests. Wait a minute.",
  INTERNAL_SERVER_ERROR: "The server had an internal error.",
  GRAPHQL_VALIDATION_FAILED: "The server has been upgraded. Reload this page.",
};

export class ApiError extends Error {
  /** `code` is the `extensions.code` of a GraphQL error, or UNREACHABLE if the server did not answer. */
  constructor(message, code) {
    super(message);
    this.code = code;
  }

  /** Builds an error from the first entry of a GraphQL response's `errors` list. */
  static from([first]) {
    const code = first.extensions?.code;
    return new ApiError(PLAIN_MESSAGES[code] ?? plainSentence(first.message), code);
  }
}

/** Turns a message of the API into a sentence, without its advice on fields and its backticks. */
export function plainSentence(message) {
  const text = message.replace(/; [^;]*`.*/s, "").replaceAll("`", "");
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

/** Returns a function for `catch` that rewords an error, whose message may begin with the API's `field`. */
export function callingField(field, subject) {
  return (error) => {
    error.message = error.message.replace(new RegExp(`^${field}\\b`, "i"), subject);
    throw error;
  };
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
      "UNREACHABLE",
    );
  }
}

/** Fetches from a route other than /graphql. Those routes report errors as problem details (RFC 9457). */
export async function fetchResource(url, options) {
  const { status, body } = await fetchJson(url, options);
  if (status !== 200) throw new ApiError(plainSentence(body.detail ?? `The server answered ${status}.`));
  return body;
}
