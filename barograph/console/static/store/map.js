// The data on the map: every station, place and warning area. It is polled, because a subscription for each
// of 10,000 stations would cost far more. Values are metric, and the same for every user.

import { request } from "../api/graphql.js";
import { SECOND } from "../ui/time.js";
import { load } from "./resources.js";

const PAGE_INFO = "pageInfo { hasNextPage endCursor }";
const MARKERS_QUERY = `query MapMarkers($kind: MapMarkerKind!, $measurement: String!, $after: String) {
  page: mapMarkers(kind: $kind, measurement: $measurement, first: 2500, after: $after) {
    nodes { stationCode locationId name latitude longitude value time modelled alertSeverity alertTitle }
    ${PAGE_INFO}
  }
}`;
const AREA_IDS_QUERY = `query WarningAreaIds($after: String) {
  page: warningAreas(first: 1000, after: $after) { nodes { id } ${PAGE_INFO} }
}`;
const AREAS_QUERY = `query WarningAreas($after: String) {
  page: warningAreas(first: 250, after: $after) {
    nodes { id event severity headline areaDescription source startsAt endsAt geometry }
    ${PAGE_INFO}
  }
}`;
// A list waits this long for each page that it has, so that one of any length stays within a visitor's quota.
const PAUSE_PER_PAGE = { STATION: 6 * SECOND, PLACE: 20 * SECOND, AREA: 10 * SECOND };

/** Returns a resource whose data has the markers as `nodes`. `kind` is STATION or PLACE. */
export function mapMarkers(kind, measurement) {
  const fetchData = (signal) => fetchAllPages(MARKERS_QUERY, { kind, measurement }, signal);
  return load(`map ${kind} ${measurement}`, fetchData, {
    refreshMs: ({ pages }) => pages * PAUSE_PER_PAGE[kind],
  });
}

/** Returns a resource whose data has the warning areas as `nodes`. */
export function warningAreas() {
  // Outlines are large and never change, so they are fetched again only if there is a new one.
  async function fetchData(signal, previous) {
    if (previous) {
      const known = new Map(previous.nodes.map((area) => [area.id, area]));
      const { nodes, pages } = await fetchAllPages(AREA_IDS_QUERY, {}, signal);
      if (nodes.every(({ id }) => known.has(id)))
        return {
          nodes: nodes.length === known.size ? previous.nodes : nodes.map(({ id }) => known.get(id)),
          pages,
        };
    }
    return fetchAllPages(AREAS_QUERY, {}, signal);
  }

  return load("map areas", fetchData, { refreshMs: ({ pages }) => pages * PAUSE_PER_PAGE.AREA });
}

async function fetchAllPages(query, variables, signal) {
  const pages = [];
  do {
    const after = pages.at(-1)?.pageInfo.endCursor;
    pages.push((await request(query, { ...variables, after }, { signal })).page);
  } while (pages.at(-1).pageInfo.hasNextPage);
  return { nodes: pages.flatMap(({ nodes }) => nodes), pages: pages.length };
}
