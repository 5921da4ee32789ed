// Lists the user's alert subscriptions, and lets the user remove each one or change its minimum severity.

import { SEVERITIES } from "../store/alerts.js";
import { mutate } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { me } from "../store/state.js";
import { toastError } from "../store/toasts.js";
import { asyncButton, selectMenu } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { formatEnum } from "../ui/labels.js";
import { locationLink } from "../ui/layout.js";
import { emptyMessage } from "../ui/states.js";

export const SUBSCRIBE = "mutation Subscribe($id: ID!) { subscribeToAlerts(locationId: $id) { id } }";
export const UNSUBSCRIBE = "mutation Unsubscribe($id: ID!) { unsubscribeFromAlerts(locationId: $id) { id } }";
// Subscribing again also replaces the alert kinds, so the existing kinds are sent along with the new
// severity.
const CHANGE_SUBSCRIPTION = `mutation ChangeSubscription($id: ID!, $minSeverity: Severity!, $kinds: [AlertKind!]!) {
  subscribeToAlerts(locationId: $id, minSeverity: $minSeverity, kinds: $kinds) { id }
}`;

export function subscriptionList() {
  const subscriptions = me().alertSubscriptions.filter(({ location }) => location);
  if (subscriptions.length === 0) return emptyMessage("Open a place and choose “Get alerts”.");
  return h("ul", { class: "rows" }, subscriptions.map(subscriptionRow));
}

function subscriptionRow({ location, minSeverity, kinds }) {
  const { id, name } = location;
  const send = (mutation, variables) => mutate(mutation, { id, ...variables }, { changes: ["session"] });
  const row = viewState(`subscription ${id}`, { unsavedSeverity: null });

  async function onChange(severity) {
    row.set({ unsavedSeverity: severity });
    await send(CHANGE_SUBSCRIPTION, { minSeverity: severity, kinds }).catch(toastError);
    if (row.unsavedSeverity === severity) row.set({ unsavedSeverity: null });
  }

  const menu = selectMenu({
    "aria-label": `Least severity for ${name}`,
    options: SEVERITIES.map((severity) => [severity, `${formatEnum(severity)} or worse`]),
    selected: row.unsavedSeverity ?? minSeverity,
    onChange,
  });
  return h(
    "li",
    { key: id },
    locationLink(location),
    menu,
    asyncButton("×", () => send(UNSUBSCRIBE), {
      class: "plain",
      title: "Remove",
      "aria-label": `Remove ${name}`,
    }),
  );
}
