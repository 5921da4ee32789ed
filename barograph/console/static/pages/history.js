// The history of one location, on a page of its own.

import { historyCard } from "../components/history.js";
import { sourceList } from "../components/sources.js";
import { locationSubject } from "../store/history.js";
import { h } from "../ui/dom.js";
import { locationSubtitle, locationTitle } from "../ui/labels.js";
import { card, locationHref, page } from "../ui/layout.js";
import { withLocation } from "./with-location.js";

export function historyPage(id) {
  return withLocation(id, content);
}

function content(location) {
  return page(
    `${locationTitle(location)}: history`,
    [locationSubtitle(location), " · ", h("a", { href: locationHref(location) }, "Weather now")],
    historyCard(locationSubject(location), { height: 280 }),
    card("Sources", sourceList(location)),
  );
}
