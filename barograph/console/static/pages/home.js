// The home page: the user's saved locations and the trending locations and tags. In the demo it also shows
// the simulated storm.

import { request } from "../api/graphql.js";
import { locationTiles } from "../components/location-tiles.js";
import { liveCommand, otherSources } from "../components/missing-weather.js";
import { myLocationButton } from "../components/my-location.js";
import { stormWatch } from "../components/storm-watch.js";
import { fetchTrendingLocationIds, trendingLocationsCard, trendingTagsCard } from "../components/trends.js";
import { h } from "../ui/dom.js";
import { columns, setTitle, stack } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";

const SAVED_LOCATIONS_QUERY = "query SavedPlaces { me { locations { id } } }";
const STATIONS_QUERY = "query HasStations { locationPage(withStations: true, first: 1) { nodes { id } } }";
// The GeoNames id of London.
const EXAMPLE_LOCATION = "2643743";

export function homePage(app) {
  // `me` is the signed-in user, or null. `demo` is null outside the demo, and its `places` are location ids.
  const { me, demo, signal } = app;
  const fetchSavedIds = async () =>
    (await request(SAVED_LOCATIONS_QUERY, {}, { signal })).me.locations.map(({ id }) => id);
  const tileSection = (title, fetchIds, emptyText) =>
    h(
      "section",
      { class: "tile-section", "aria-label": title },
      h("h2", {}, title),
      locationTiles(fetchIds, app, emptyMessage(emptyText)),
    );
  setTitle("Places");
  return stack(
    h("h1", { class: "visually-hidden" }, "Places"),
    demo ? stormWatch(app) : banner(app, fetchSavedIds),
    me && tileSection("Your places", fetchSavedIds, "Open a place and choose “Save” to keep it here."),
    demo
      ? tileSection("Simulated stations", () => demo.places, "The demo has no stations.")
      : tileSection(
          "Most looked up",
          () => fetchTrendingLocationIds(signal),
          "Search for a place, and it will show here.",
        ),
    columns(trendingLocationsCard(app), trendingTagsCard(app)),
  );
}

/** Says so if the server has no source of weather, and otherwise welcomes a visitor without saved places. */
function banner({ me, setup, signal }, fetchSavedIds) {
  const hasStations = async () =>
    (await request(STATIONS_QUERY, {}, { signal })).locationPage.nodes.length > 0;
  const view = asyncView({
    signal,
    async load() {
      if (!setup.fetchesWeather && !setup.isLive && !(await hasStations())) return noWeatherBanner();
      return me && (await fetchSavedIds()).length > 0 ? null : welcomeBanner(setup);
    },
    render: (content) => content,
  });
  return h("div", { class: "hide-if-empty" }, view);
}

function noWeatherBanner() {
  return h(
    "section",
    { class: "card dark welcome", "aria-label": "Welcome" },
    h("h2", {}, "No weather is coming in yet"),
    h(
      "div",
      { class: "help" },
      h(
        "p",
        {},
        "This server has no weather provider and no station. ",
        "For real weather anywhere, stop it and start it with:",
      ),
      liveCommand(),
      otherSources(EXAMPLE_LOCATION),
    ),
  );
}

function welcomeBanner({ isLive }) {
  const focusSearch = () => document.getElementById("search").focus();
  const [title, text] = isLive
    ? [
        "The weather, anywhere on earth",
        "Search for a town or an airport, type coordinates, or start where you are.",
      ]
    : [
        "The weather, as it is measured",
        "Live readings, forecasts, history and storm alerts, from this server’s own sources.",
      ];
  return h(
    "section",
    { class: "card dark welcome", "aria-label": "Welcome" },
    h("h2", {}, title),
    h("p", { class: "muted" }, text),
    h(
      "div",
      { class: "row wrap" },
      h("button", { class: "primary", onclick: focusSearch }, "Find a place"),
      myLocationButton(),
    ),
    h("small", {}, "Your location is rounded to about 1 km before it leaves the browser."),
  );
}
