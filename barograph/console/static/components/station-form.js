// The form with which an operator adds a station, and the list of stations that are still to be set up.

import { query } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { href } from "../store/route.js";
import { draft, saveDraft } from "../store/state.js";
import { asyncForm, segmentedControl } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { locationSubtitle, stationName } from "../ui/labels.js";
import { locationPicker } from "./search.js";
import { fieldError, fieldRow, setupStep, textField } from "./setup-fields.js";
import { COORDINATES_HINT, readCoordinates, stationIdProblem } from "./station-input.js";
import { newKeyButton, registerStation } from "./station-keys.js";

const STATIONS_QUERY = `query KnownStations {
  stations(first: 100) { nodes { code name lastSeenAt revoked } pageInfo { hasNextPage } }
}`;
const STATION_QUERY = "query FindStation($id: ID!) { station(id: $id) { code name revoked } }";
const DRAFT = "new station";
const BLANK = { id: "", name: "", position: "coordinates", coordinates: "", place: null };
const POSITIONS = { coordinates: "At its coordinates", place: "In a town or airport" };
const MAX_LISTED = 5;

/** Returns the resource for the first 100 stations. Only an operator may ask for it. */
export function knownStations() {
  return query(STATIONS_QUERY, {}, { topic: "stations" });
}

/** Returns the resource whose `station` is null if no station has that id. */
export function findStation(id, options) {
  return query(STATION_QUERY, { id }, { topic: "stations", ...options });
}

export function stationForm() {
  const values = () => ({ ...BLANK, ...draft(DRAFT) });
  const change = (changes) => saveDraft(DRAFT, { ...values(), ...changes });
  const failed = viewState("failed station", { id: null });
  const { position, place } = values();

  async function submit() {
    const input = toInput(values());
    try {
      await registerStation(input);
    } catch (error) {
      failed.set({ id: input.id });
      throw explain(error, input.id);
    }
    saveDraft(DRAFT, null);
  }

  function field(name, label, hint, attributes) {
    const onInput = (text) => change({ [name]: text });
    return textField({ id: `station-${name}`, label, hint, value: values()[name], onInput, ...attributes });
  }

  const placeField = h(
    "div",
    { class: "setup-field" },
    locationPicker({ id: "station-place", label: "Place", onPick: (picked) => change({ place: picked }) }),
    h(
      "p",
      { role: "status" },
      place
        ? [h("strong", {}, place.name), " ", h("small", {}, locationSubtitle(place))]
        : h("small", {}, "The station’s readings will show on that place’s page."),
    ),
  );
  const form = asyncForm(
    { key: "new station", class: "stack", "aria-label": "New station", onSubmit: submit },
    fieldRow(
      field("id", "Id", "A short word, such as garden. It cannot be changed."),
      field("name", "Name", "Optional. Anyone can see the name and the position.", {
        autocapitalize: "words",
      }),
    ),
    h(
      "div",
      {},
      segmentedControl({
        name: "station-position",
        label: "Position",
        options: POSITIONS,
        selected: position,
        onChange: (chosen) => change({ position: chosen }),
      }),
    ),
    fieldRow(position === "place" ? placeField : field("coordinates", "Coordinates", COORDINATES_HINT)),
    h("p", {}, h("button", { class: "primary" }, "Add the station")),
  );
  return [form, unfinishedStations(failed.id)];
}

/** Returns the API's `StationInput`, or throws the first problem. */
function toInput(values) {
  const id = values.id.trim();
  const name = values.name.trim().replace(/\s+/g, " ") || id;
  const idProblem = stationIdProblem(id);
  if (idProblem) throw fieldError("station-id", idProblem);
  if (/\p{C}/u.test(name))
    throw fieldError("station-name", "The name has an invisible character. Type it again.");
  if (values.position === "coordinates") {
    const { problem, ...coordinates } = readCoordinates(values.coordinates);
    if (problem) throw fieldError("station-coordinates", problem);
    return { id, name, ...coordinates };
  }
  if (!values.place)
    throw fieldError("station-place", "Search for the station’s place, and choose it from the list.");
  return { id, name, locationId: values.place.id };
}

function explain(error, id) {
  if (error.message.includes("exists already"))
    return fieldError(
      "station-id",
      `There is already a station “${id}”. Choose another id, or get a new key below.`,
    );
  if (error.message.includes("would be taken for"))
    return fieldError(
      "station-id",
      `“${id}” is already the id of an airport or another place. Try “station-${id}”.`,
    );
  if (error.code === "UNREACHABLE")
    return new Error(
      `${error.message} If the station was added all the same, it will appear below, where you can get a ` +
        "new key for it. Otherwise, try again.",
    );
  return error;
}

/**
 * Lists the stations whose key may be lost: the one that could not be added, and those that never reported.
 */
function unfinishedStations(failedId) {
  const failed = failedId && findStation(failedId).data?.station;
  const silent = (knownStations().data?.stations.nodes ?? []).filter(
    ({ code, lastSeenAt, revoked }) => !lastSeenAt && !revoked && code !== failed?.code,
  );
  const stations = [failed, ...silent].filter(Boolean).slice(0, MAX_LISTED);
  const row = (station) =>
    h(
      "li",
      { key: station.code, class: "space-between" },
      h("span", {}, stationName(station), " ", station !== failed && h("small", {}, "has not reported yet")),
      newKeyButton(station),
    );
  return (
    stations.length > 0 &&
    setupStep(
      "Already added",
      h(
        "p",
        { class: "muted" },
        "A key is shown only once. If it is lost, get a new one, with the settings that go with it. ",
        h("a", { href: href("operations") }, "Operations"),
        " lists every station.",
      ),
      h("ul", { class: "help" }, stations.map(row)),
    )
  );
}
