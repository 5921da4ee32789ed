// The page of one location. Each card sends its own query, so that a failure affects only that card.

import { startStorm } from "../api/demo.js";
import { request } from "../api/graphql.js";
import { LOCATION_FIELDS } from "../api/locations.js";
import { liveAlerts } from "../components/alerts.js";
import { currentConditions } from "../components/current-conditions.js";
import { dailyForecast } from "../components/daily-forecast.js";
import { historyCard } from "../components/history.js";
import { liveChart } from "../components/live-chart.js";
import { locationActions } from "../components/location-actions.js";
import { meteogram } from "../components/meteogram.js";
import { POST_PAGE_FIELDS, postComposer, postList } from "../components/posts.js";
import { sensorsCard } from "../components/sensors.js";
import { sourceList } from "../components/sources.js";
import { asyncButton } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { locationSubtitle } from "../ui/labels.js";
import { badge, card, columns, setTitle, stack } from "../ui/layout.js";
import { asyncView } from "../ui/states.js";
import { formatTime, runEvery, SECOND, WEEKDAY_TIME_FORMAT } from "../ui/time.js";
import { toast } from "../ui/toasts.js";
import { notFoundPage } from "./not-found.js";

// `location(id:)` counts as a view in the trending statistics. The cards use `node(id:)`, which does not.
const LOCATION_QUERY = `query Place($id: ID!) {
  location(id: $id) { ${LOCATION_FIELDS} stations { id code name lastSeenAt } }
}`;
const POSTS_QUERY = `query PlacePosts($id: ID!, $after: String) {
  node(id: $id) { ... on Location { posts(first: 5, after: $after) { ${POST_PAGE_FIELDS} } } }
}`;

export function locationPage(app, id) {
  return asyncView({
    signal: app.signal,
    // With `partial`, the page still renders if only `stations` fails.
    load: () => request(LOCATION_QUERY, { id }, { signal: app.signal, partial: true }),
    render: ({ location }) => (location ? content(location, app) : notFoundPage()),
  });
}

function content(location, app) {
  // `app.demo` is null outside demo mode. Its `places` are the ids of the simulated locations, and
  // `isInteractive` is whether this visitor may start storms.
  const isSimulated = Boolean(app.demo?.places.includes(location.id));
  const sendStorm = () =>
    startStorm(location.id).then(() => toast(`A storm is on its way to ${location.name}.`, { key: "storm" }));
  const stormButton = isSimulated && app.demo.isInteractive && asyncButton("Send a storm", sendStorm);
  setTitle(location.name);
  return stack(
    h(
      "div",
      { class: "space-between wrap" },
      heading(location, isSimulated, app),
      locationActions(location, app),
    ),
    app.demo &&
      !isSimulated &&
      h(
        "p",
        { class: "muted" },
        "The demo simulates weather only at ",
        h("a", { href: "#/" }, "its own places"),
        ".",
      ),
    h(
      "section",
      { class: "card dark", "aria-label": "Current conditions" },
      currentConditions(location, app),
    ),
    h(
      "section",
      { class: "hide-if-empty", "aria-label": "Alerts", "aria-live": "polite" },
      liveAlerts([location.id], app, {}),
    ),
    card("Observed and forecast hours", meteogram(location, app)),
    columns(
      location.stations?.length > 0 && card("Last 5 minutes", liveChart(location, app), stormButton),
      card("Coming days", dailyForecast(location, app)),
    ),
    location.stations?.length > 0 && sensorsCard(location, app),
    historyCard(location, app),
    card("Reports", locationPosts(location, app)),
    card("Sources", sourceList(location, app)),
  );
}

function heading(location, isSimulated, { signal }) {
  const clock = h("span", {});
  runEvery(SECOND, signal, () =>
    setChildren(clock, formatTime(Date.now(), location.timeZone, WEEKDAY_TIME_FORMAT), " local time "),
  );
  return h(
    "div",
    {},
    h("h1", {}, location.name),
    h(
      "p",
      { class: "muted" },
      locationSubtitle(location),
      " · ",
      clock,
      isSimulated && badge("Simulated weather"),
    ),
  );
}

function locationPosts(location, app) {
  const fetchPage = async (after) =>
    (await request(POSTS_QUERY, { id: location.id, after }, { signal: app.signal })).node.posts;
  const list = postList(fetchPage, app, "Nobody has reported from here yet.");
  return [app.me && postComposer({ location, onPosted: list.reload }), list];
}
