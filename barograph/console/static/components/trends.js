// Cards that rank the most viewed locations, the most used hashtags and the most frequent GraphQL operations.

import { query } from "../store/queries.js";
import { href } from "../store/route.js";
import { choice, choose } from "../store/state.js";
import { segmentedControl } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { card, locationLink } from "../ui/layout.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { SECOND } from "../ui/time.js";
import { formatNumber } from "../ui/units.js";

// The API accepts at most 59 minutes or 23 hours, so those stand for an hour and a day.
const WINDOWS = {
  Hour: { length: 59, unit: "MINUTES" },
  Day: { length: 23, unit: "HOURS" },
  Month: { length: 30, unit: "DAYS" },
};
const REFRESH_OPTIONS = { refreshMs: 15 * SECOND };
const LOCATIONS_QUERY = `query TrendingPlaces($last: Window!) {
  trends: trendingLocations(k: 8, last: $last) { location { id name } count }
}`;
const TAGS_QUERY =
  "query TrendingTags($last: Window!) { trends: trendingTags(k: 8, last: $last) { name count } }";
const OPERATIONS_QUERY = `query TopOperations($last: Window!) {
  trends: trendingOperations(k: 12, last: $last) { name count }
}`;

export function trendingLocationsCard() {
  const label = ({ location }) => (location ? locationLink(location) : "A deleted place");
  return rankingCard("Trending places", LOCATIONS_QUERY, label, "No place has been looked up in this time.");
}

export function trendingTagsCard() {
  return rankingCard(
    "Trending tags",
    TAGS_QUERY,
    ({ name }) => h("a", { href: href("tag", name) }, `#${name}`),
    "No report has had a tag in this time.",
  );
}

export function topOperationsCard() {
  return rankingCard("Top operations", OPERATIONS_QUERY, ({ name }) => name, "Nothing has run in this time.");
}

/** Returns a resource with the ids of the locations that were looked up most in the last month. */
export function trendingLocationIds() {
  const result = query(LOCATIONS_QUERY, { last: WINDOWS.Month }, REFRESH_OPTIONS);
  return { ...result, data: result.data?.trends.flatMap(({ location }) => location?.id ?? []) };
}

function rankingCard(title, text, label, emptyText) {
  const selected = choice(title, "Day");
  const list = whenLoaded(query(text, { last: WINDOWS[selected] }, REFRESH_OPTIONS), ({ trends }) => {
    if (trends.length === 0) return emptyMessage(emptyText);
    return h(
      "ol",
      { class: "ranking" },
      trends.map((trend) => rankingRow(trend, label, trends[0].count)),
    );
  });
  const options = Object.fromEntries(Object.keys(WINDOWS).map((name) => [name, name]));
  const onChange = (name) => choose(title, name);
  return card(
    title,
    list,
    segmentedControl({ name: title.replace(" ", "-"), label: "Period", options, selected, onChange }),
  );
}

function rankingRow(trend, label, maxCount) {
  return h(
    "li",
    { key: trend.name ?? trend.location?.id, style: { "--share": `${(100 * trend.count) / maxCount}%` } },
    h("bdi", {}, label(trend)),
    h("span", { class: "muted" }, formatNumber(trend.count)),
  );
}
