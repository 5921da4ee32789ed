// Lists the user's alert subscriptions, and lets the user remove each one or change its minimum severity.

import { SEVERITIES } from "../api/alerts.js";
import { request } from "../api/graphql.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { formatEnum } from "../ui/labels.js";
import { locationLink } from "../ui/layout.js";
import { emptyMessage } from "../ui/states.js";
import { toastError } from "../ui/toasts.js";

export const SUBSCRIBE = "mutation Subscribe($id: ID!) { subscribeToAlerts(locationId: $id) { id } }";
export const UNSUBSCRIBE = "mutation Unsubscribe($id: ID!) { unsubscribeFromAlerts(locationId: $id) { id } }";
// Subscribing again also replaces the alert kinds, so the existing kinds are sent along with the new
// severity.
const CHANGE_SUBSCRIPTION = `mutation ChangeSubscription($id: ID!, $minSeverity: Severity!, $kinds: [AlertKind!]!) {
  subscribeToAlerts(locationId: $id, minSeverity: $minSeverity, kinds: $kinds) { id }
}`;
const SUBSCRIPTIONS_QUERY =
  "query Subscriptions { me { alertSubscriptions { location { id name } minSeverity kinds } } }";

export async function fetchSubscriptions(signal) {
  const { me } = await request(SUBSCRIPTIONS_QUERY, {}, { signal });
  return me.alertSubscriptions.filter(({ location }) => location);
}

export function subscriptionList(subscriptions, onRemoved) {
  if (subscriptions.length === 0) return emptyMessage("Open a place and choose “Get alerts”.");
  return h(
    "ul",
    { class: "rows" },
    subscriptions.map((subscription) => subscriptionRow(subscription, onRemoved)),
  );
}

function subscriptionRow({ location, minSeverity, kinds }, onRemoved) {
  const { id, name } = location;
  const options = SEVERITIES.map((value) =>
    h("option", { value, selected: value === minSeverity }, `${formatEnum(value)} or worse`),
  );
  const select = h("select", { "aria-label": `Least severity for ${name}`, onchange: saveSeverity }, options);

  async function saveSeverity() {
    const newSeverity = select.value;
    try {
      await request(CHANGE_SUBSCRIPTION, { id, minSeverity: newSeverity, kinds });
      minSeverity = newSeverity;
    } catch (error) {
      select.value = minSeverity;
      toastError(error);
    }
  }

  const remove = () => request(UNSUBSCRIBE, { id }).then(onRemoved);
  return h(
    "li",
    {},
    locationLink(location),
    select,
    asyncButton("×", remove, { class: "plain", title: "Remove", "aria-label": `Remove ${name}` }),
  );
}
