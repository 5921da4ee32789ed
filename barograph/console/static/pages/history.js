// The history of one location, on a page of its own.

import { fetchLocation, LOCATION_FIELDS } from "../api/locations.js";
import { addNearestTowns } from "../api/points.js";
import { historyCard } from "../components/history.js";
import { sourceList } from "../components/sources.js";
import { locationSubject } from "../store/history.js";
import { load } from "../store/resources.js";
import { h } from "../ui/dom.js";
import { locationSubtitle, locationTitle } from "../ui/labels.js";
import { card, locationHref, page } from "../ui/layout.js";
import { whenLoaded } from "../ui/states.js";
import { notFoundPage } from "./not-found.js";

export function historyPage(id) {
  const result = load(`history place ${id}`, async (signal) => {
    const location = await fetchLocation("PlaceOfHistory", id, LOCATION_FIELDS, { signal });
    await addNearestTowns([location], signal);
    return { location };
  });
  // The id is malformed, so trying again cannot help.
  if (result.error?.code === "BAD_USER_INPUT") return notFoundPage(result.error.message);
  // The id of a station or a post finds a node that has none of a location's fields.
  return whenLoaded(result, ({ location }) => (location?.timeZone ? content(location) : notFoundPage()));
}

function content(location) {
  return page(
    `${locationTitle(location)}: history`,
    [locationSubtitle(location), " · ", h("a", { href: locationHref(location) }, "Weather now")],
    historyCard(locationSubject(location), { height: 280 }),
    card("Sources", sourceList(location)),
  );
}
