// The buttons that save a location and subscribe to its alerts.

import { request } from "../api/graphql.js";
import { toggleButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { asyncView } from "../ui/states.js";
import { SUBSCRIBE, UNSUBSCRIBE } from "./subscription-list.js";

const USER_LOCATIONS_QUERY =
  "query MyChoices { me { locations { id } alertSubscriptions { location { id } } } }";
const SAVE_LOCATION = "mutation Save($id: ID!) { saveLocation(locationId: $id) { id } }";
const REMOVE_LOCATION = "mutation Remove($id: ID!) { removeLocation(locationId: $id) { id } }";

export function locationActions({ id }, { me, signal }) {
  if (!me) return h("a", { href: "#/account" }, "Sign in to save this place");
  return asyncView({
    signal,
    load: () => request(USER_LOCATIONS_QUERY, {}, { signal }),
    render: ({ me: { locations, alertSubscriptions } }) =>
      h(
        "div",
        { class: "row" },
        toggleButton({
          isOn: locations.some((saved) => saved.id === id),
          label: () => [icon("star"), "Save"],
          onToggle: (isOn) => request(isOn ? SAVE_LOCATION : REMOVE_LOCATION, { id }),
        }),
        toggleButton({
          isOn: alertSubscriptions.some(({ location }) => location?.id === id),
          label: () => [icon("bell"), "Get alerts"],
          onToggle: (isOn) => request(isOn ? SUBSCRIBE : UNSUBSCRIBE, { id }),
        }),
      ),
  });
}
