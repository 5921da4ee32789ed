// Where the user's alerts are sent: their channels and webhooks, and a warning if there is nowhere.

import { mutate, query } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { href, route } from "../store/route.js";
import { alertRules, watchedAreas } from "../store/rules-and-areas.js";
import { me } from "../store/state.js";
import { asyncButton, confirmButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { badge, card, itemRow } from "../ui/layout.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { SECOND } from "../ui/time.js";
import { addChannel, channelForm, emailUrl } from "./channel-form.js";
import { warning } from "./setup-fields.js";

const ENDPOINTS_QUERY = `query Endpoints {
  me(create: false) {
    channels { id label confirmed failing disabled lastError }
    webhooks { id url failing disabled }
    devices { id }
  }
}`;
const TEST_CHANNEL = "mutation TestChannel($id: ID!) { testChannel(id: $id) }";
const REMOVE_CHANNEL = "mutation RemoveChannel($id: ID!) { removeChannel(id: $id) }";
const REMOVE_WEBHOOK = "mutation RemoveWebhook($id: ID!) { removeWebhook(id: $id) }";
const NO_ENDPOINTS = { channels: [], webhooks: [], devices: [] };

function endpoints() {
  // An address is confirmed in another window, which tells this one nothing.
  const refreshMs = (data) => (data.me?.channels.some(({ confirmed }) => !confirmed) ? 3 : 20) * SECOND;
  const result = query(ENDPOINTS_QUERY, {}, { topic: "endpoints", refreshMs });
  return { ...result, data: result.data && (result.data.me ?? NO_ENDPOINTS) };
}

function change(mutation, id) {
  return mutate(mutation, { id }, { changes: ["endpoints"] });
}

function formState() {
  return viewState(`channel form of ${me().id}`, { isOpen: false });
}

export function channelsCard() {
  const form = formState();
  const list = ({ channels }) =>
    channels.length > 0
      ? h("ul", { class: "items" }, channels.map(channelRow))
      : !form.isOpen &&
        emptyMessage("Get your alerts in a chat or notification app, such as ntfy, Telegram or Slack.");
  const close = () => {
    form.set({ isOpen: false });
    document.getElementById("add-channel")?.focus();
  };
  const toggle = {
    id: "add-channel",
    "aria-expanded": String(form.isOpen),
    onclick: () => form.set({ isOpen: !form.isOpen }),
  };
  return card(
    "Channels",
    [whenLoaded(endpoints(), list), form.isOpen && channelForm(close)],
    h("button", toggle, "Add a channel"),
  );
}

function channelRow({ id, label, confirmed, failing, disabled, lastError }) {
  const test = viewState(`test of ${id}`, { outcome: null });

  async function sendTest() {
    test.set({ outcome: null });
    const outcome = await change(TEST_CHANNEL, id).then(
      ({ testChannel: isSent }) =>
        isSent ? "The test message was sent." : new Error("The test message was not delivered."),
      (error) => error,
    );
    test.set({ outcome });
  }

  const state = confirmed ? stateBadge({ failing, disabled }) : badge("Waiting for confirmation", "moderate");
  const { outcome } = test;
  return itemRow(
    id,
    [h("bdi", {}, label), " ", state],
    [
      !confirmed && h("p", {}, "Open the link in the e-mail to this address. It gets no alerts until then."),
      disabled && h("p", {}, "It gets no alerts until a test succeeds."),
      lastError && h("p", { class: "error-message" }, `The last message failed: ${lastError}`),
      h(
        "p",
        { role: "status", class: outcome instanceof Error && "error-message" },
        outcome?.message ?? outcome,
      ),
    ],
    confirmed
      ? asyncButton("Send a test", sendTest, { class: "plain", "aria-label": `Send a test to ${label}` })
      : asyncButton("Send again", () => addChannel(emailUrl(label)), {
          class: "plain",
          "aria-label": `Send again to ${label}`,
        }),
    confirmButton({ label: "Remove", name: label, question: `Remove the channel “${label}”?` }, () =>
      change(REMOVE_CHANNEL, id),
    ),
  );
}

function stateBadge({ failing, disabled }) {
  return disabled ? badge("Disabled", "severe") : failing && badge("Failing", "severe");
}

/** Programs add webhooks through the API, so the card shows only if the user has one. */
export function webhooksCard() {
  const webhooks = endpoints().data?.webhooks ?? [];
  return webhooks.length > 0 && card("Webhooks", h("ul", { class: "items" }, webhooks.map(webhookRow)));
}

function webhookRow({ id, url, failing, disabled }) {
  // The rest of the URL may hold a secret.
  const { host } = new URL(url);
  return itemRow(
    id,
    [host, " ", stateBadge({ failing, disabled })],
    disabled &&
      "It answered 410 Gone, so it gets no more alerts. Remove it, and add it again through the API.",
    confirmButton({ label: "Remove", name: host, question: `Remove the webhook at ${host}?` }, () =>
      change(REMOVE_WEBHOOK, id),
    ),
  );
}

/** Warns a user who has rules or areas, but nothing that their alerts could be sent to. */
export function deliveryWarning() {
  const { data } = endpoints();
  const isWatching = [alertRules(), watchedAreas()].some((list) => list.data?.length > 0);
  if (!data || !isWatching) return null;
  const { channels, webhooks, devices } = data;
  const usable = [...devices, ...webhooks, ...channels.filter(({ confirmed }) => confirmed)];
  if (usable.some(({ disabled }) => !disabled)) return null;
  const remedy = channels.length > 0 ? "Confirm or test your channel, add another," : "Add a channel";
  const form = formState();
  const action =
    route().name === "alerts"
      ? h("button", { onclick: () => form.set({ isOpen: true }) }, "Set up a channel")
      : h("a", { class: "button", href: href("alerts") }, "Set up a channel");
  const text = `You will see them only while this site is open. ${remedy} or turn on push notifications.`;
  return h("div", { class: "delivery-warning" }, warning("Your alerts are not sent anywhere.", text, action));
}
