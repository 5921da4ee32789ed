// The alerts page. It lists the active alerts, what the user is alerted of, and where their alerts are sent.

import { alertList } from "../components/alerts.js";
import { channelsCard, deliveryWarning, webhooksCard } from "../components/channels.js";
import { deviceList } from "../components/devices.js";
import { areasCard, rulesCard } from "../components/rules-and-areas.js";
import { signInPrompt } from "../components/sign-in.js";
import { subscriptionList } from "../components/subscription-list.js";
import { trendingLocationIds } from "../components/trends.js";
import { fetchesWeather } from "../components/weather-sources.js";
import { allActiveAlerts, subscribedIds } from "../store/alerts.js";
import { href } from "../store/route.js";
import { alertRules, watchedAreas } from "../store/rules-and-areas.js";
import { watchSession } from "../store/session.js";
import { me, state } from "../store/state.js";
import { h } from "../ui/dom.js";
import { card, columns, page, pageWithActions, stack } from "../ui/layout.js";
import { emptyMessage, liveBadge, whenLoaded } from "../ui/states.js";

const OWN_SCOPE = "your rules, areas and subscriptions";
const INVITATION =
  "Be told of frost, wind or any threshold of your own, and of warnings for your places and areas, " +
  "on your phone or in a chat.";

export function alertsPage() {
  // Another list would look like the user's own, and might say that all is calm.
  if (state.session.hasEnded)
    return page(
      "Alerts",
      `For ${OWN_SCOPE}.`,
      signInPrompt("Your alerts cannot be checked until you sign in."),
    );
  if (!me()) {
    const subtitle = state.demo ? "For the simulated stations." : "For the places most looked up.";
    return page(
      "Alerts",
      subtitle,
      columns(stack(alertsInForce()), stack(card("Your own alerts", signInPrompt(INVITATION)))),
    );
  }
  return pageWithActions(
    "Alerts",
    `For ${OWN_SCOPE}${state.demo ? ", and the simulated stations" : ""}.`,
    h("a", { class: "button", href: href("past") }, "Past alerts"),
    deliveryWarning(),
    alertsInForce(),
    columns(
      stack(rulesCard(), areasCard(), card("Subscriptions", whenLoaded(watchSession(), subscriptionList))),
      stack(channelsCard(), card("Push notifications", deviceList()), webhooksCard()),
    ),
  );
}

function alertsInForce() {
  const chosenIds = [...new Set([...subscribedIds(), ...(state.demo?.places ?? [])])];
  const ids = me() || state.demo ? { data: chosenIds } : trendingLocationIds();
  const error = ids.data ? allActiveAlerts(ids.data).error : ids.error;
  return card("In force", whenLoaded(ids, listFor), liveBadge(error));
}

function listFor(ids) {
  const own = me() ? [alertRules(), watchedAreas()] : [];
  const isWatching = ids.length > 0 || own.some(({ data }) => data?.length !== 0);
  const calmState = isWatching
    ? emptyMessage(
        "All is calm. A new alert will show here as it is raised.",
        !state.demo &&
          !fetchesWeather() &&
          " This server fetches no forecasts, so a place without a station may get none.",
      )
    : emptyMessage("There is no place to watch yet.");
  return alertList(allActiveAlerts(ids), { calmState });
}
