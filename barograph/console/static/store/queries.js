// How components read and write with GraphQL: `query` returns a resource, and `mutate` updates every tab.

import { request } from "../api/graphql.js";
import { changeEntities, normalize } from "./entities.js";
import { load, reportChange, viewState } from "./resources.js";
import { isCurrentSession, me, state } from "./state.js";

/**
 * Returns the resource for a query. Its key includes the user, so nobody sees the previous user's results.
 *
 * `currentVariables` is a function that returns more variables for each request, such as a range of time that
 * ends now. With `partial`, a failed field is null. The other options are those of `load`.
 */
export function query(text, variables = {}, { currentVariables, partial, ...options } = {}) {
  const fetchData = async (signal) =>
    normalize(await request(text, { ...variables, ...currentVariables?.() }, { signal, partial }));
  return load(queryKey(text, variables), fetchData, options);
}

/**
 * Returns the resource for a query that has the variable `$after` and returns a Relay connection.
 * `connectionOf(data)` picks the connection from a response, or returns null if there is none.
 *
 * The resource's data is `{ nodes, hasMore, showMore }`. A reload fetches all the pages that are shown.
 */
export function pagedQuery(text, variables, connectionOf, options) {
  const key = queryKey(text, variables);
  const shown = viewState(key, { pages: 1 });

  async function fetchPages(signal) {
    const nodes = [];
    let pageInfo = { hasNextPage: true, endCursor: null };
    for (let page = 0; page < shown.pages && pageInfo.hasNextPage; page++) {
      const response = await request(text, { ...variables, after: pageInfo.endCursor }, { signal });
      const connection = connectionOf(normalize(response));
      nodes.push(...(connection?.nodes ?? []));
      pageInfo = connection?.pageInfo ?? { hasNextPage: false };
    }
    return { nodes, hasMore: pageInfo.hasNextPage, showMore };
  }

  function showMore() {
    shown.set({ pages: shown.pages + 1 });
    return pages.reload();
  }

  const pages = load(key, fetchPages, options);
  return pages;
}

/**
 * Sends a mutation, and returns its result. The entities in the result replace the stored ones, and the
 * resources of the topics in `changes` are reloaded, in every tab.
 */
export async function mutate(text, variables, { changes = [] } = {}) {
  const { session } = state;
  try {
    const result = await request(text, variables, { session });
    if (isCurrentSession(session)) changeEntities(result);
    await reportChange(...changes);
    return result;
  } catch (error) {
    // The server may have made the change, and only its response was lost.
    reportChange(...changes);
    throw error;
  }
}

function queryKey(text, variables) {
  return JSON.stringify([me()?.id, text, variables]);
}
