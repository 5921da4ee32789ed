// The alerts page. It lists the active alerts, beside the user's alert subscriptions and push settings.

import { liveAlerts } from "../components/alerts.js";
import { deviceList } from "../components/devices.js";
import { signInPrompt } from "../components/sign-in-prompt.js";
import { fetchSubscriptions, subscriptionList } from "../components/subscription-list.js";
import { fetchTrendingLocationIds } from "../components/trends.js";
import { badge, card, columns, page, stack } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";

export function alertsPage(app) {
  // `me` is the signed-in user, if any. `demo` is set only in demo mode, and its `places` are location ids.
  const { me, demo, signal } = app;

  /**
   * Returns the ids of the locations that the user subscribes to, plus those of the demo. Outside the demo,
   * an anonymous visitor gets the trending locations.
   */
  async function fetchWatchedIds() {
    const subscribedIds = me ? (await fetchSubscriptions(signal)).map(({ location }) => location.id) : [];
    const defaultIds = demo?.places ?? (me ? [] : await fetchTrendingLocationIds(signal));
    return [...new Set([...subscribedIds, ...defaultIds])];
  }

  const activeAlerts = asyncView({
    signal,
    load: fetchWatchedIds,
    render(ids, renderSignal) {
      const emptyState = emptyMessage("All is calm. A new alert will show here as it is raised.");
      return ids.length > 0
        ? liveAlerts(ids, { signal: renderSignal }, { emptyState })
        : emptyMessage("There is no place to watch yet.");
    },
  });
  const scopeLabels = [
    me && "your subscriptions",
    demo ? "the simulated stations" : !me && "the places most looked up",
  ];
  return page(
    "Alerts",
    `For ${scopeLabels.filter(Boolean).join(" and ")}.`,
    columns(
      stack(card("In force", activeAlerts, badge("Live", "live"))),
      alertSettings(app, activeAlerts.reload),
    ),
  );
}

function alertSettings(app, onRemoved) {
  const { me, signal } = app;
  if (!me)
    return card("Subscriptions", signInPrompt("Choose places, and have their alerts pushed to you.", app));
  const list = asyncView({
    signal,
    load: () => fetchSubscriptions(signal),
    render: (subscriptions) =>
      subscriptionList(subscriptions, () => Promise.all([list.reload(), onRemoved()])),
  });
  return stack(card("Subscriptions", list), card("Push notifications", deviceList(app)));
}
