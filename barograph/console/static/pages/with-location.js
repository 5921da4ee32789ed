// Loads the location of a page that shows one part of its weather.

import { fetchLocation, LOCATION_FIELDS } from "../api/locations.js";
import { addNearestTowns } from "../api/points.js";
import { load } from "../store/resources.js";
import { whenLoaded } from "../ui/states.js";
import { notFoundPage } from "./not-found.js";

/** Shows `view(location)`, or the page that says that there is no such location. */
export function withLocation(id, view) {
  const result = load(`place of page ${id}`, async (signal) => {
    const location = await fetchLocation("PlaceOfPage", id, LOCATION_FIELDS, { signal });
    await addNearestTowns([location], signal);
    return { location };
  });
  // The id is malformed, so trying again cannot help.
  if (result.error?.code === "BAD_USER_INPUT") return notFoundPage(result.error.message);
  // The id of a station or a post finds a node that has none of a location's fields.
  return whenLoaded(result, ({ location }) => (location?.timeZone ? view(location) : notFoundPage()));
}
