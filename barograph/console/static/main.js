// The entry point of the console, Barograph's web interface. It renders the whole application from the store,
// and renders it again after every change.

import { fetchDemo } from "./api/demo.js";
import { fetchResource } from "./api/http.js";
import { announceAlerts } from "./components/alerts.js";
import { header } from "./components/header.js";
import { toastList } from "./components/toasts.js";
import { accountPage } from "./pages/account.js";
import { alertsPage } from "./pages/alerts.js";
import { areaPage } from "./pages/area.js";
import { authorPage } from "./pages/author.js";
import { feedPage } from "./pages/feed.js";
import { historyPage } from "./pages/history.js";
import { homePage } from "./pages/home.js";
import { locationPage } from "./pages/location.js";
import { mapPage } from "./pages/map.js";
import { notFoundPage } from "./pages/not-found.js";
import { operationsPage } from "./pages/operations.js";
import { pastAlertsPage } from "./pages/past-alerts.js";
import { postPage } from "./pages/post.js";
import { rulePage } from "./pages/rule.js";
import { startPage } from "./pages/start.js";
import { stationPage } from "./pages/station.js";
import { tagPage } from "./pages/tag.js";
import { clock, load, trackResources } from "./store/resources.js";
import { route } from "./store/route.js";
import { watchSession } from "./store/session.js";
import { onUpdate, update } from "./store/state.js";
import { h, render } from "./ui/dom.js";
import { guarded, whenLoaded } from "./ui/states.js";
import { MINUTE } from "./ui/time.js";

// Each page is a function of the route's argument.
const PAGES = new Map([
  ["", homePage],
  ["place", locationPage],
  ["station", stationPage],
  ["history", historyPage],
  ["map", mapPage],
  ["alerts", alertsPage],
  ["rule", rulePage],
  ["area", areaPage],
  ["past", pastAlertsPage],
  ["feed", feedPage],
  ["tag", tagPage],
  ["author", authorPage],
  ["post", postPage],
  ["start", startPage],
  ["operations", operationsPage],
  ["account", accountPage],
]);
// Changes that arrive together, such as a reading for each of 100 tiles, are rendered together.
const RENDER_DELAY_MS = 10;

const main = document.querySelector("main");
let renderTimer = null;
let renderedPath = route().path;

async function fetchSetup(signal) {
  const setup = await fetchResource("console/setup.json", { signal });
  update({ setup, demo: setup.isDemo ? await fetchDemo(signal) : null });
  return setup;
}

function renderApp() {
  const setup = load("setup", fetchSetup);
  const session = setup.data && watchSession();
  // Weather is public, so the console also starts if the user's profile cannot be loaded.
  if (!session?.data && !session?.error) {
    return render(main, whenLoaded({ ...setup, data: undefined }));
  }
  const { name, argument, path } = route();
  // This keeps the clocks and the ages on every page current.
  clock(MINUTE);
  const areAlertsFailing = announceAlerts();
  render(document.querySelector("header"), header({ areAlertsFailing }));
  const page = guarded(() => (PAGES.has(name) ? PAGES.get(name)(argument) : notFoundPage()));
  render(main, h("div", { key: path }, page));
  render(document.getElementById("toasts"), toastList());
}

function renderAndKeepFocus() {
  clearTimeout(renderTimer);
  renderTimer = null;
  const focused = document.activeElement;
  const container = focused?.parentElement?.closest("[tabindex]");
  const isNewPage = route().path !== renderedPath;
  renderedPath = route().path;
  // A page that fails to load sets no title.
  if (isNewPage) document.title = "Barograph";
  trackResources(renderApp);
  if (isNewPage) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  } else if (focused && focused !== document.body && document.activeElement === document.body) {
    // The focused element was moved or removed.
    [focused, container, main].find((element) => element?.isConnected).focus({ preventScroll: true });
  }
}

onUpdate(() => (renderTimer ??= setTimeout(renderAndKeepFocus, RENDER_DELAY_MS)));
// A fast typist's next key must not reach a field that still has its old text.
addEventListener("keydown", () => renderTimer && renderAndKeepFocus(), { capture: true });
renderAndKeepFocus();
