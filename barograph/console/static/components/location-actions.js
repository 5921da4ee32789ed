// The buttons that save a location and subscribe to its alerts.

import { subscribedIds } from "../store/alerts.js";
import { mutate } from "../store/queries.js";
import { me } from "../store/state.js";
import { toggleButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { signInPageHref } from "./sign-in.js";
import { SUBSCRIBE, UNSUBSCRIBE } from "./subscription-list.js";

const SAVE_LOCATION = "mutation Save($id: ID!) { saveLocation(locationId: $id) { id } }";
const REMOVE_LOCATION = "mutation Remove($id: ID!) { removeLocation(locationId: $id) { id } }";

export function locationActions({ id }) {
  if (!me()) return h("a", { href: signInPageHref() }, "Sign in to save this place");
  const send = (mutation) => mutate(mutation, { id }, { changes: ["session"] });
  return h(
    "div",
    { class: "row" },
    toggleButton([icon("star"), "Save"], {
      isOn: me().locations.some((saved) => saved.id === id),
      onToggle: (isOn) => send(isOn ? SAVE_LOCATION : REMOVE_LOCATION),
    }),
    toggleButton([icon("bell"), "Get alerts"], {
      isOn: subscribedIds().includes(id),
      onToggle: (isOn) => send(isOn ? SUBSCRIBE : UNSUBSCRIBE),
    }),
  );
}
