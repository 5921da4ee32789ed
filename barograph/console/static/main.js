// The entry point of the console, Barograph's web interface. It renders the application, and renders it again
// from scratch whenever the signed-in user or the unit system changes.

import { credentialEvents } from "./api/credentials.js";
import { fetchDemo } from "./api/demo.js";
import { request } from "./api/graphql.js";
import { fetchResource } from "./api/http.js";
import { ANONYMOUS, fetchSession } from "./api/session.js";
import { showAlertToasts } from "./components/alerts.js";
import { header } from "./components/header.js";
import { startRouter } from "./router.js";
import { errorView } from "./ui/states.js";
import { toast, toastError } from "./ui/toasts.js";
import { preferredUnits, saveUnits } from "./ui/units.js";

const SET_UNITS = "mutation SetUnits($units: Units) { updateProfile(units: $units) { id } }";

let appController = new AbortController();

async function start() {
  appController.abort();
  const { signal } = (appController = new AbortController());
  try {
    const setup = await fetchResource("console/setup.json", { signal });
    const [session, demo] = await Promise.all([
      fetchSession(setup).catch(fallBackToAnonymous),
      setup.isDemo ? fetchDemo(signal) : null,
    ]);
    if (!signal.aborted) renderApp({ ...session, setup, demo, units: preferredUnits(session.me), signal });
  } catch (error) {
    if (!signal.aborted) document.querySelector("main").replaceChildren(errorView(error, start));
  }
}

/**
 * Renders the header and the current page.
 *
 * Pages and components receive the context object `app`. It holds `me` (the user, or null), `isOperator`,
 * `setup` (the server's configuration), `demo` (the demo's state, or null), `units`, and a `signal` that
 * aborts when the component is removed from the screen.
 */
function renderApp(app) {
  const focusedId = document.activeElement.id;
  document.querySelector("header").replaceChildren(...header(app, (name) => changeUnits(app, name)));
  startRouter(app);
  showAlertToasts(app);
  if (focusedId) (document.getElementById(focusedId) ?? document.querySelector("main")).focus();
}

/** Weather data is public, so the console still starts when the user's profile cannot be loaded. */
function fallBackToAnonymous(error) {
  toast(`Your profile could not be read. ${error.message}`);
  return ANONYMOUS;
}

async function changeUnits({ me }, units) {
  saveUnits(units);
  if (me) await request(SET_UNITS, { units }).catch(toastError);
  start();
}

credentialEvents.addEventListener("change", ({ detail: reason }) => {
  if (reason) toast(reason, { key: "session" });
  start();
});
start();
