// The alerts page. It lists the active alerts, beside the user's alert subscriptions and push settings.

import { liveAlerts } from "../components/alerts.js";
import { deviceList } from "../components/devices.js";
import { signInPrompt } from "../components/sign-in.js";
import { subscriptionList } from "../components/subscription-list.js";
import { trendingLocationIds } from "../components/trends.js";
import { fetchesWeather } from "../components/weather-sources.js";
import { activeAlerts, subscribedIds } from "../store/alerts.js";
import { watchSession } from "../store/session.js";
import { me, state } from "../store/state.js";
import { card, columns, page, stack } from "../ui/layout.js";
import { emptyMessage, liveBadge, whenLoaded } from "../ui/states.js";

export function alertsPage() {
  // Another list would look like the user's own, and might say that all is calm.
  if (state.session.hasEnded)
    return page(
      "Alerts",
      "For your subscriptions.",
      signInPrompt("Your alerts cannot be checked until you sign in."),
    );
  const scopes = [
    me() && "your subscriptions",
    state.demo ? "the simulated stations" : !me() && "the places most looked up",
  ];
  return page(
    "Alerts",
    `For ${scopes.filter(Boolean).join(" and ")}.`,
    columns(stack(alertsInForce()), alertSettings()),
  );
}

function alertsInForce() {
  const chosenIds = [...new Set([...subscribedIds(), ...(state.demo?.places ?? [])])];
  const ids = me() || state.demo ? { data: chosenIds } : trendingLocationIds();
  const error = ids.data ? activeAlerts(ids.data).error : ids.error;
  return card("In force", whenLoaded(ids, alertList), liveBadge(error));
}

function alertList(ids) {
  if (ids.length === 0) return emptyMessage("There is no place to watch yet.");
  const calmState = emptyMessage(
    "All is calm. A new alert will show here as it is raised.",
    !state.demo &&
      !fetchesWeather() &&
      " This server fetches no forecasts, so a place without a station may get none.",
  );
  return liveAlerts(ids, { calmState });
}

function alertSettings() {
  if (!me())
    return card("Subscriptions", signInPrompt("Choose places, and have their alerts pushed to you."));
  return stack(
    card("Subscriptions", whenLoaded(watchSession(), subscriptionList)),
    card("Push notifications", deviceList()),
  );
}
