// The page of one location. Each card sends its own query, so that a failure affects only that card.

import { request } from "../api/graphql.js";
import { fetchLocation, LOCATION_FIELDS } from "../api/locations.js";
import { addNearestTowns } from "../api/points.js";
import { airQualityCard } from "../components/air-quality.js";
import { alertsSection } from "../components/alerts.js";
import { currentConditions } from "../components/current-conditions.js";
import { dailyForecastCard } from "../components/daily-forecast.js";
import { historyCard } from "../components/history.js";
import { liveChart } from "../components/live-chart.js";
import { locationActions } from "../components/location-actions.js";
import { meteogramCard } from "../components/meteogram.js";
import { forecastNotice } from "../components/missing-weather.js";
import { postComposer } from "../components/post-forms.js";
import { POST_PAGE_FIELDS, postList, POSTS_OPTIONS } from "../components/posts.js";
import { sensorsCard } from "../components/sensors.js";
import { sourceList } from "../components/sources.js";
import { stormButton } from "../components/storm-watch.js";
import { allActiveAlerts } from "../store/alerts.js";
import { locationSubject } from "../store/history.js";
import { pagedQuery } from "../store/queries.js";
import { load } from "../store/resources.js";
import { href } from "../store/route.js";
import { me, state } from "../store/state.js";
import { toast } from "../store/toasts.js";
import { h } from "../ui/dom.js";
import { distanceAndDirection, locationSubtitle, locationTitle } from "../ui/labels.js";
import { badge, card, locationLink, setTitle, stack } from "../ui/layout.js";
import { whenLoaded } from "../ui/states.js";
import { formatTime, WEEKDAY_TIME_FORMAT, zoneLabel } from "../ui/time.js";
import { currentUnits, formatMeasurement, formatNumber } from "../ui/units.js";
import { notFoundPage } from "./not-found.js";

// These fields include no weather, so the location's name never waits for a provider.
const FIELDS = `${LOCATION_FIELDS} population stations { id code name lastSeenAt }`;
const LOOK_UP_QUERY = `query Place($id: ID!) { location(id: $id) { ${FIELDS} } }`;
const POSTS_QUERY = `query PlacePosts($id: ID!, $after: String) {
  node(id: $id) { ... on Location { posts(first: 5, after: $after) { ${POST_PAGE_FIELDS} } } }
}`;

export function locationPage(id) {
  const result = load(`place ${id}`, (signal, previous) => fetchPlace(id, previous, signal), {
    topic: "stations",
  });
  return whenLoaded(result, ({ location, problem }) =>
    location ? content(location) : notFoundPage(problem),
  );
}

async function fetchPlace(id, previous, signal) {
  // With `partial`, the page still renders if only `stations` fails.
  const options = { signal, partial: true };
  try {
    // `location(id:)` counts as a view in the trending statistics, so only the first request uses it.
    const location = previous?.location
      ? await fetchLocation("PlaceAgain", previous.location.id, FIELDS, options)
      : (await request(LOOK_UP_QUERY, { id }, options)).location;
    await addNearestTowns([location], signal);
    return { location };
  } catch (error) {
    // The id is malformed, such as a point's with a latitude over 90, so trying again cannot help.
    if (error.code === "BAD_USER_INPUT") return { problem: error.message };
    throw error;
  }
}

function content(location) {
  // `state.demo` is null outside the demo. Its `places` are the ids of the simulated locations.
  const isSimulated = Boolean(state.demo?.places.includes(location.id));
  const announceStorm = () => toast(`A storm is on its way to ${location.name}.`, { key: "storm" });
  const hasStations = location.stations?.length > 0;
  setTitle(locationTitle(location));
  return stack(
    h("div", { class: "space-between wrap" }, heading(location, isSimulated), locationActions(location)),
    h("section", { class: "card dark", "aria-label": "Current conditions" }, currentConditions(location)),
    alertsSection(allActiveAlerts([location.id], (alert) => alert.location?.id === location.id)),
    forecastNotice(location),
    meteogramCard(location),
    dailyForecastCard(location),
    airQualityCard(location),
    hasStations &&
      card(
        "Last 5 minutes",
        liveChart(location),
        isSimulated && stormButton("Send a storm", location, announceStorm),
      ),
    hasStations && sensorsCard(location),
    historyCard(locationSubject(location), { hasOwnPage: true }),
    card("Reports", locationPosts(location)),
    card("Sources", sourceList(location)),
  );
}

function heading(location, isSimulated) {
  const { town, population, timeZone } = location;
  const localTime = formatTime(Date.now(), timeZone, WEEKDAY_TIME_FORMAT);
  return h(
    "div",
    {},
    h("h1", {}, locationTitle(location)),
    h(
      "p",
      { class: "muted" },
      locationSubtitle(location),
      town && [" · ", relativeToTown(location)],
      population > 0 && ` · Population\u00a0${formatNumber(population)}`,
      " · ",
      h("span", { class: "clock" }, `${localTime} local time (${zoneLabel(timeZone)}) `),
      "· ",
      h("a", { href: href("past", location.id) }, "Past\u00a0alerts"),
      isSimulated && [" ", badge("Simulated weather")],
    ),
  );
}

function relativeToTown({ coordinates, town }) {
  const [km, direction] = distanceAndDirection(town.coordinates, coordinates);
  return [`${formatMeasurement(km, currentUnits().distance)} ${direction} of `, locationLink(town)];
}

function locationPosts(location) {
  const posts = pagedQuery(POSTS_QUERY, { id: location.id }, ({ node }) => node?.posts, POSTS_OPTIONS);
  return [me() && postComposer(location), postList(posts, "Nobody has reported from here yet.")];
}
