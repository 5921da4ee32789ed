// The home page: the user's saved locations, those with a station, and the trending locations and tags. In
// the demo it also shows the simulated storm. Until the server has weather, it is the first-run page.

import { locationTiles } from "../components/location-tiles.js";
import { notice } from "../components/missing-weather.js";
import { myLocationButton } from "../components/my-location.js";
import { issuedKey } from "../components/station-keys.js";
import { stormWatch } from "../components/storm-watch.js";
import { trendingLocationIds, trendingLocationsCard, trendingTagsCard } from "../components/trends.js";
import { weatherPresence } from "../components/weather-sources.js";
import { query } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { href } from "../store/route.js";
import { me, state } from "../store/state.js";
import { h } from "../ui/dom.js";
import { columns, setTitle, stack } from "../ui/layout.js";
import { emptyMessage, loadingIndicator, whenLoaded } from "../ui/states.js";
import { chooseStationPath, firstRunPage } from "./start.js";

const STATION_PLACES_QUERY = `query StationPlaces {
  locationPage(withStations: true, first: 8) { nodes { id } pageInfo { hasNextPage } }
}`;

export function homePage() {
  const presence = weatherPresence();
  // The first-run page stays after weather has arrived, because the user may still be working on it.
  const home = viewState("home", { isFirstRun: false });
  home.isFirstRun ||= presence.data === false;
  if (presence.data === undefined && !presence.error) return loadingIndicator();
  if (!home.isFirstRun) return placesPage();
  const leave = () => home.set({ isFirstRun: false });
  return stack(
    firstRunPage(h("button", { class: "primary", onclick: leave }, "See the weather")),
    me()?.locations.length > 0 && savedPlaces(),
  );
}

function placesPage() {
  // `demo` is null outside the demo, and its `places` are location ids.
  const { demo, setup } = state;
  const trendingTiles = (ids) => tiles("trending", ids, "Search for a place, and it will show here.");
  setTitle("Places");
  return h(
    "div",
    { key: "places", class: "stack" },
    h("h1", { class: "visually-hidden" }, "Places"),
    keyReminder(),
    demo ? stormWatch() : !me()?.locations.length && welcomeBanner(setup),
    me() && savedPlaces(),
    !demo && stationPlaces(),
    demo
      ? tileSection("Simulated stations", tiles("demo", demo.places, "The demo has no stations."))
      : tileSection("Most looked up", whenLoaded(trendingLocationIds(), trendingTiles)),
    columns(trendingLocationsCard(), trendingTagsCard()),
  );
}

/** The user may have been given a station's key at this URL, while it still showed the first-run page. */
function keyReminder() {
  const code = issuedKey()?.station.code;
  const link = h("a", { href: href("start"), onclick: chooseStationPath }, `The key and settings of ${code}`);
  return code && notice("minor", "locate", h("p", {}, link, " are still available in this tab."));
}

function savedPlaces() {
  const ids = me().locations.map(({ id }) => id);
  return tileSection("Your places", tiles("saved", ids, "Open a place and choose “Save” to keep it here."));
}

/** A new install has no saved or trending places, so this is where its first reading shows. */
function stationPlaces() {
  const places = query(STATION_PLACES_QUERY, {}, { topic: "stations" }).data?.locationPage;
  if (!places?.nodes.length) return null;
  return tileSection("Places with a station", [
    locationTiles(
      "stations",
      places.nodes.map(({ id }) => id),
    ),
    places.pageInfo.hasNextPage &&
      h("p", { class: "more" }, h("a", { href: href("map") }, "See them all on the map")),
  ]);
}

function tileSection(title, content) {
  return h("section", { class: "tile-section", "aria-label": title }, h("h2", {}, title), content);
}

function tiles(name, ids, emptyText) {
  return ids.length > 0 ? locationTiles(name, ids) : emptyMessage(emptyText);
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
    h(
      "small",
      {},
      "Is this your server? ",
      h("a", { href: href("start") }, "Add a station or import history"),
      ".",
    ),
  );
}
