// The home page: the user's saved locations and the trending locations and tags. In the demo it also shows
// the simulated storm.

import { request } from "../api/graphql.js";
import { locationTiles } from "../components/location-tiles.js";
import { stormWatch } from "../components/storm-watch.js";
import { fetchTrendingLocationIds, trendingLocationsCard, trendingTagsCard } from "../components/trends.js";
import { h } from "../ui/dom.js";
import { columns, setTitle, stack } from "../ui/layout.js";
import { emptyMessage } from "../ui/states.js";

const SAVED_LOCATIONS_QUERY = "query SavedPlaces { me { locations { id } } }";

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
    demo ? stormWatch(app) : !me && welcomeBanner(),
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

function welcomeBanner() {
  const focusSearch = () => document.getElementById("search").focus();
  return h(
    "section",
    { class: "card dark welcome" },
    h("h2", {}, "The weather, as it is measured"),
    h(
      "p",
      { class: "muted" },
      "Live readings, forecasts, history and storm alerts, from this server’s own sources.",
    ),
    h("button", { class: "primary", onclick: focusSearch }, "Find a place"),
  );
}
