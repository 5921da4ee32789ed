// The page of one location. Each card sends its own query, so that a failure affects only that card.

import { startStorm } from "../api/demo.js";
import { watchForecastStatus } from "../api/forecast-status.js";
import { request } from "../api/graphql.js";
import { LOCATION_FIELDS } from "../api/locations.js";
import { addNearestTowns } from "../api/points.js";
import { airQualityCard } from "../components/air-quality.js";
import { liveAlerts } from "../components/alerts.js";
import { currentConditions } from "../components/current-conditions.js";
import { dailyForecastCard } from "../components/daily-forecast.js";
import { historyCard } from "../components/history.js";
import { liveChart } from "../components/live-chart.js";
import { locationActions } from "../components/location-actions.js";
import { meteogramCard } from "../components/meteogram.js";
import { forecastNotice } from "../components/missing-weather.js";
import { POST_PAGE_FIELDS, postComposer, postList } from "../components/posts.js";
import { sensorsCard } from "../components/sensors.js";
import { sourceList } from "../components/sources.js";
import { asyncButton } from "../ui/controls.js";
import { h, setChildren } from "../ui/dom.js";
import { distanceAndDirection, locationSubtitle, locationTitle } from "../ui/labels.js";
import { badge, card, locationLink, setTitle, stack } from "../ui/layout.js";
import { asyncView } from "../ui/states.js";
import { formatTime, runEvery, SECOND, WEEKDAY_TIME_FORMAT } from "../ui/time.js";
import { toast } from "../ui/toasts.js";
import { formatDistance, formatNumber } from "../ui/units.js";
import { notFoundPage } from "./not-found.js";

// `location(id:)` counts as a view in the trending statistics. The cards use `node(id:)`, which does not.
// This query selects no weather, so the location's name never waits for a provider.
const LOCATION_QUERY = `query Place($id: ID!) {
  location(id: $id) { ${LOCATION_FIELDS} population stations { id code name lastSeenAt } }
}`;
const POSTS_QUERY = `query PlacePosts($id: ID!, $after: String) {
  node(id: $id) { ... on Location { posts(first: 5, after: $after) { ${POST_PAGE_FIELDS} } } }
}`;

export function locationPage(app, id) {
  const { signal } = app;

  async function load() {
    try {
      // With `partial`, the page still renders if only `stations` fails.
      const { location } = await request(LOCATION_QUERY, { id }, { signal, partial: true });
      await addNearestTowns([location], signal);
      return { location };
    } catch (error) {
      // The id is malformed, such as a point's with a latitude over 90, so trying again cannot help.
      if (error.code === "BAD_USER_INPUT") return { problem: error.message };
      throw error;
    }
  }

  return asyncView({
    signal,
    load,
    render: ({ location, problem }) => (location ? content(location, app) : notFoundPage({ problem })),
  });
}

function content(location, app) {
  // `app.demo` is null outside demo mode. Its `places` are the ids of the simulated locations, and
  // `isInteractive` is whether this visitor may start storms.
  const isSimulated = Boolean(app.demo?.places.includes(location.id));
  const sendStorm = () =>
    startStorm(location.id).then(() => toast(`A storm is on its way to ${location.name}.`, { key: "storm" }));
  const stormButton = isSimulated && app.demo.isInteractive && asyncButton("Send a storm", sendStorm);
  const hasStations = location.stations?.length > 0;
  const forecastStatus = watchForecastStatus(location.id, app.signal);
  // The credits are reloaded whenever data from another source appears on the page.
  const sources = sourceList(location, forecastStatus, app);
  setTitle(locationTitle(location));
  return stack(
    h(
      "div",
      { class: "space-between wrap" },
      heading(location, isSimulated, app),
      locationActions(location, app),
    ),
    h(
      "section",
      { class: "card dark", "aria-label": "Current conditions" },
      currentConditions(location, forecastStatus, app, sources.reload),
    ),
    h(
      "section",
      { class: "hide-if-empty", "aria-label": "Alerts", "aria-live": "polite" },
      liveAlerts([location.id], app, {}),
    ),
    forecastNotice(location, forecastStatus, app),
    meteogramCard(location, forecastStatus, app),
    dailyForecastCard(location, forecastStatus, app),
    airQualityCard(location, app, sources.reload),
    hasStations && card("Last 5 minutes", liveChart(location, app), stormButton),
    hasStations && sensorsCard(location, app),
    historyCard(location, app),
    card("Reports", locationPosts(location, app)),
    card("Sources", sources),
  );
}

function heading(location, isSimulated, { units, signal }) {
  const clock = h("span", { class: "clock" });
  runEvery(SECOND, signal, () =>
    setChildren(clock, formatTime(Date.now(), location.timeZone, WEEKDAY_TIME_FORMAT), " local time "),
  );
  return h(
    "div",
    {},
    h("h1", {}, locationTitle(location)),
    h(
      "p",
      { class: "muted" },
      locationSubtitle(location),
      location.town && [" · ", relativeToTown(location, units)],
      location.population && ` · Population\u00a0${formatNumber(location.population)}`,
      " · ",
      clock,
      isSimulated && badge("Simulated weather"),
    ),
  );
}

function relativeToTown({ coordinates, town }, units) {
  const [km, direction] = distanceAndDirection(town.coordinates, coordinates);
  return [`${formatDistance(km, units)} ${direction} of `, locationLink(town)];
}

function locationPosts(location, app) {
  const fetchPage = async (after) =>
    (await request(POSTS_QUERY, { id: location.id, after }, { signal: app.signal })).node.posts;
  const list = postList(fetchPage, app, "Nobody has reported from here yet.");
  return [app.me && postComposer({ location, onPosted: list.reload }), list];
}
