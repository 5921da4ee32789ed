// The hash router. It shows the page that the URL fragment names, such as `#/alerts` or `#/place/ID`.

import { accountPage } from "./pages/account.js";
import { alertsPage } from "./pages/alerts.js";
import { feedPage } from "./pages/feed.js";
import { homePage } from "./pages/home.js";
import { locationPage } from "./pages/location.js";
import { notFoundPage } from "./pages/not-found.js";
import { operationsPage } from "./pages/operations.js";

const PAGES = new Map([
  ["", homePage],
  ["place", locationPage],
  ["alerts", alertsPage],
  ["feed", feedPage],
  ["operations", operationsPage],
  ["account", accountPage],
]);

/** `app` is the context that each page receives. Its `signal` aborts when this router must stop. */
export function startRouter(app) {
  const main = document.querySelector("main");
  let pageController;

  function renderPage() {
    pageController?.abort();
    pageController = new AbortController();
    const [name, argument] = parseRoute();
    const page = PAGES.get(name) ?? notFoundPage;
    main.replaceChildren(
      page({ ...app, signal: AbortSignal.any([app.signal, pageController.signal]) }, argument),
    );
    for (const link of document.querySelectorAll("nav a")) {
      link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    }
  }

  function navigate() {
    renderPage();
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }

  addEventListener("hashchange", navigate, { signal: app.signal });
  renderPage();
}

/** Returns the page name and its argument. The name is null if the argument is not valid URL encoding. */
function parseRoute() {
  const [, name = "", argument = ""] = location.hash.split("/");
  try {
    return [name, decodeURIComponent(argument)];
  } catch {
    return [null, ""];
  }
}
