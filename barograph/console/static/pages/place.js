// One place. Each card has a query of its own, so one that fails leaves the others standing.

import { beginStorm } from "../api/demo.js";
import { request } from "../api/graphql.js";
import { PLACE } from "../api/places.js";
import { liveAlerts } from "../parts/alert-list.js";
import { composer } from "../parts/composer.js";
import { currentConditions } from "../parts/current.js";
import { comingDays } from "../parts/days.js";
import { historyCard } from "../parts/history.js";
import { meteogram } from "../parts/meteogram.js";
import { placeActions } from "../parts/place-actions.js";
import { POST_PAGE, postList } from "../parts/post-list.js";
import { sensorsCard } from "../parts/sensors.js";
import { sources } from "../parts/sources.js";
import { liveTrace } from "../parts/trace.js";
import { action } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { badge, card, columns, setTitle, stack } from "../ui/layout.js";
import { loaded } from "../ui/states.js";
import { DAY_AND_CLOCK, every, formatTime, SECOND } from "../ui/time.js";
import { toast } from "../ui/toasts.js";
import { whereabouts } from "../ui/words.js";
import { missingPage } from "./missing.js";

const VISIT = `query Place($id: ID!) {
  location(id: $id) { ${PLACE} stations { id code name lastSeenAt } }
}`;
const POSTS = `query PlacePosts($id: ID!, $after: String) {
  node(id: $id) { ... on Location { posts(first: 5, after: $after) { ${POST_PAGE} } } }
}`;

export function placePage(app, id) {
  return loaded({
    signal: app.signal,
    read: () => request(VISIT, { id }, { signal: app.signal, partial: true }),
    render: ({ location }) => (location ? content(location, app) : missingPage()),
  });
}

function content(place, app) {
  const isSimulated = Boolean(app.demo?.places.includes(place.id));
  const sendStorm = () =>
    beginStorm(place.id).then(() => toast(`A storm is on its way to ${place.name}.`, { key: "storm" }));
  const storm = isSimulated && app.demo.isInteractive && action("Send a storm", sendStorm);
  setTitle(place.name);
  return stack(
    h("div", { class: "spread wrap" }, heading(place, isSimulated, app), placeActions(place, app)),
    app.demo &&
      !isSimulated &&
      h(
        "p",
        { class: "muted" },
        "The demo simulates weather only at ",
        h("a", { href: "#/" }, "its own places"),
        ".",
      ),
    h("section", { class: "card night", "aria-label": "Current conditions" }, currentConditions(place, app)),
    h(
      "section",
      { class: "optional", "aria-label": "Alerts", "aria-live": "polite" },
      liveAlerts([place.id], app, {}),
    ),
    card("Observed and forecast hours", meteogram(place, app)),
    columns(
      place.stations?.length > 0 && card("Last 5 minutes", liveTrace(place, app), storm),
      card("Coming days", comingDays(place, app)),
    ),
    place.stations?.length > 0 && sensorsCard(place, app),
    historyCard(place, app),
    card("Reports", reports(place, app)),
    card("Sources", sources(place, app)),
  );
}

function heading(place, isSimulated, { signal }) {
  const clock = h("span", {});
  every(SECOND, signal, () =>
    fill(clock, formatTime(Date.now(), place.timeZone, DAY_AND_CLOCK), " local time "),
  );
  return h(
    "div",
    {},
    h("h1", {}, place.name),
    h("p", { class: "muted" }, whereabouts(place), " · ", clock, isSimulated && badge("Simulated weather")),
  );
}

function reports(place, app) {
  const readPage = async (after) =>
    (await request(POSTS, { id: place.id, after }, { signal: app.signal })).node.posts;
  const list = postList(readPage, app, "Nobody has reported from here yet.");
  return [app.me && composer({ place, onPosted: list.reload }), list];
}
