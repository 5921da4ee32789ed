// The form that adds a channel. Its URL holds a secret, so it is never stored as a draft.

import { callingField } from "../api/http.js";
import { mutate, query } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { me } from "../store/state.js";
import { toast } from "../store/toasts.js";
import { asyncForm, chipChoice } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { whenLoaded } from "../ui/states.js";
import { DAY } from "../ui/time.js";
import { fieldError, textField } from "./setup-fields.js";

const SERVICES_QUERY = "query ChannelServices { channelServices { name example } }";
const ADD_CHANNEL = "mutation AddChannel($url: String!) { addChannel(url: $url) { confirmed } }";
const MAX_URL_LENGTH = 2000;
// A service that is missing here is still offered, with only its example.
const HELP = {
  ntfy:
    "Install the ntfy app and subscribe to a topic. It needs no account. Anyone who knows the topic can read " +
    "it, so make up a name that is hard to guess. For a server of your own, replace ntfy.sh.",
  Telegram:
    "Ask @BotFather for a new bot, and it gives you the token. Write to your bot once. The chat’s id " +
    "is then at api.telegram.org/botBOT_TOKEN/getUpdates.",
  Slack: "Add an incoming webhook to a Slack app. You can paste its https://hooks.slack.com/ URL as it is.",
  Discord: "Create a webhook in the settings of a Discord channel. You can paste its URL as it is.",
  Pushover: "Your user key is on Pushover’s dashboard. Register an application there to get a token.",
  Matrix: "Use the access token of an account that may write to the room, preferably one just for alerts.",
};

export function channelForm(onClose) {
  const form = viewState(`new channel of ${me().id}`, { service: null, text: "" });
  const result = query(SERVICES_QUERY, {}, { refreshMs: DAY });
  return h(
    "div",
    { class: "channel-form" },
    whenLoaded(result, ({ channelServices }) => fields(form, channelServices, onClose)),
  );
}

/** Adds a channel or, if it is an address that is not confirmed yet, sends it another link. */
export async function addChannel(url) {
  const { addChannel: channel } = await mutate(ADD_CHANNEL, { url }, { changes: ["endpoints"] }).catch(
    callingField("url", "This"),
  );
  const text = channel.confirmed
    ? "The channel is added. Send a test to check that it works."
    : "A confirmation e-mail is on its way. Open the link in it.";
  toast(text, { key: "channel added" });
}

export function emailUrl(address) {
  return `mailto:${encodeURIComponent(address.replace(/^mailto:/i, ""))}`;
}

function fields(form, services, onClose) {
  const { name, example } = services.find((service) => service.name === form.service) ?? services[0];
  const isEmail = example.startsWith("mailto:");

  async function onSubmit() {
    const text = form.text.trim();
    if (isEmail && !/^[^@\s]+@[^@\s]+\.[^@\s]+$/.test(text))
      throw fieldError("channel-url", "Give one e-mail address, such as ann@example.org.");
    await addChannel(isEmail ? emailUrl(text) : text);
    onClose();
  }

  const input = isEmail
    ? {
        label: "E-mail address",
        inputmode: "email",
        autocomplete: "email",
        hint: "It gets a link to confirm it first.",
      }
    : {
        label: `${name} URL`,
        inputmode: "url",
        hint: ["Like ", h("code", {}, example), ". It is not shown again."],
      };
  return asyncForm(
    { key: "channel", class: "stack", "aria-label": "New channel", onSubmit },
    chipChoice({
      name: "channel-service",
      label: "Service",
      options: services.map((service) => [service.name, service.name]),
      selected: name,
      onChange: (service) => form.set({ service, text: "" }),
      onmount: (element) => element.querySelector(":checked").focus(),
    }),
    HELP[name] && h("p", { class: "muted" }, HELP[name]),
    textField({
      id: "channel-url",
      required: true,
      maxlength: MAX_URL_LENGTH,
      value: form.text,
      onInput: (text) => form.set({ text }),
      ...input,
    }),
    h(
      "div",
      { class: "row" },
      h("button", { class: "primary" }, "Add the channel"),
      h("button", { type: "button", onclick: onClose }, "Cancel"),
    ),
  );
}
