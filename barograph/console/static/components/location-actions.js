// The buttons that save a location, subscribe to its alerts, and lead to a rule for it.

import { subscribedIds } from "../store/alerts.js";
import { mutate } from "../store/queries.js";
import { href } from "../store/route.js";
import { me } from "../store/state.js";
import { toggleButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { signInPageHref } from "./sign-in.js";
import { SUBSCRIBE, UNSUBSCRIBE } from "./subscription-list.js";

const SAVE_LOCATION = "mutation Save($id: ID!) { saveLocation(locationId: $id) { id } }";
const REMOVE_LOCATION = "mutation Remove($id: ID!) { removeLocation(locationId: $id) { id } }";

export function locationActions({ id }) {
  const ruleLink = alertMeLink({ place: id });
  if (!me())
    return h(
      "div",
      { class: "row wrap" },
      h("a", { href: signInPageHref() }, "Sign in to save this place"),
      ruleLink,
    );
  const send = (mutation) => mutate(mutation, { id }, { changes: ["session"] });
  return h(
    "div",
    { class: "row wrap" },
    toggleButton([icon("star"), "Save"], {
      isOn: me().locations.some((saved) => saved.id === id),
      onToggle: (isOn) => send(isOn ? SAVE_LOCATION : REMOVE_LOCATION),
    }),
    toggleButton([icon("bell"), "Get alerts"], {
      isOn: subscribedIds().includes(id),
      onToggle: (isOn) => send(isOn ? SUBSCRIBE : UNSUBSCRIBE),
    }),
    ruleLink,
  );
}

/** `parameters` fill in the rule's form. */
export function alertMeLink(parameters) {
  return h("a", { class: "button", href: href("rule", "", parameters) }, "Alert me if…");
}
