// Cards that rank the most viewed locations, the most used hashtags and the most frequent GraphQL operations.

import { request } from "../api/graphql.js";
import { segmentedControl } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { card, locationLink } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { SECOND } from "../ui/time.js";
import { formatNumber } from "../ui/units.js";

// The API accepts at most 59 minutes or 23 hours, so those stand for an hour and a day.
const WINDOWS = {
  Hour: { length: 59, unit: "MINUTES" },
  Day: { length: 23, unit: "HOURS" },
  Month: { length: 30, unit: "DAYS" },
};
const LOCATIONS_QUERY = `query TrendingPlaces($last: Window!) {
  trends: trendingLocations(k: 8, last: $last) { location { id name } count }
}`;
const TAGS_QUERY =
  "query TrendingTags($last: Window!) { trends: trendingTags(k: 8, last: $last) { name count } }";
const OPERATIONS_QUERY = `query TopOperations($last: Window!) {
  trends: trendingOperations(k: 12, last: $last) { name count }
}`;

export function trendingLocationsCard(app) {
  const label = ({ location }) => (location ? locationLink(location) : "A deleted place");
  return rankingCard(
    "Trending places",
    LOCATIONS_QUERY,
    label,
    "No place has been looked up in this time.",
    app,
  );
}

export function trendingTagsCard(app) {
  return rankingCard(
    "Trending tags",
    TAGS_QUERY,
    ({ name }) => `#${name}`,
    "No report has had a tag in this time.",
    app,
  );
}

export function topOperationsCard(app) {
  return rankingCard(
    "Top operations",
    OPERATIONS_QUERY,
    ({ name }) => name,
    "Nothing has run in this time.",
    app,
  );
}

export async function fetchTrendingLocationIds(signal) {
  const { trends } = await request(LOCATIONS_QUERY, { last: WINDOWS.Month }, { signal });
  return trends.flatMap(({ location }) => location?.id ?? []);
}

function rankingCard(title, query, label, emptyText, { signal }) {
  let selected = "Day";
  const list = asyncView({
    signal,
    refreshMs: 15 * SECOND,
    load: () => request(query, { last: WINDOWS[selected] }, { signal }),
    render({ trends }) {
      if (trends.length === 0) return emptyMessage(emptyText);
      return h(
        "ol",
        { class: "ranking" },
        trends.map((trend) => rankingRow(label(trend), trend.count, trends[0].count)),
      );
    },
  });

  function onChange(name) {
    selected = name;
    list.reload();
  }

  const options = Object.fromEntries(Object.keys(WINDOWS).map((name) => [name, name]));
  return card(
    title,
    list,
    segmentedControl({ name: title.replace(" ", "-"), label: "Period", options, selected, onChange }),
  );
}

function rankingRow(label, count, maxCount) {
  const element = h("li", {}, h("bdi", {}, label), h("span", { class: "muted" }, formatNumber(count)));
  element.style.setProperty("--share", `${(100 * count) / maxCount}%`);
  return element;
}
