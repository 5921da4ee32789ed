// The form that creates or edits an alert rule.

import { SEVERITIES } from "../store/alerts.js";
import { query } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { href } from "../store/route.js";
import { changeRulesAndAreas } from "../store/rules-and-areas.js";
import { me } from "../store/state.js";
import { toast } from "../store/toasts.js";
import { asyncForm } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { formatEnum, locationSubtitle, stationName } from "../ui/labels.js";
import { card } from "../ui/layout.js";
import { measurementOf, ruleCondition } from "../ui/rule-wording.js";
import { errorView } from "../ui/states.js";
import {
  blankValues,
  checkedCondition,
  conditionFields,
  conditionOf,
  templateChoice,
  valuesOf,
} from "./rule-condition.js";
import { locationPicker } from "./search.js";
import { fieldAround, fieldError, fieldRow, menuField, textField } from "./setup-fields.js";

const CREATE_RULE = "mutation CreateRule($input: AlertRuleInput!) { createAlertRule(input: $input) { id } }";
const UPDATE_RULE = `mutation UpdateRule($id: ID!, $input: AlertRuleInput!) {
  updateAlertRule(id: $id, input: $input) { id }
}`;
const PLACE_FIELDS = "id name kind region country stations { id code name }";
const PLACE_QUERY = `query RulePlace($id: ID!) { node(id: $id) { ... on Location { ${PLACE_FIELDS} } } }`;
const STATION_QUERY = `query RuleStation($id: ID!) {
  station(id: $id) { id code name sensors { name value } location { ${PLACE_FIELDS} } }
}`;
const MAX_NAME = 100;

/** `rule` is the one to edit. For a new rule, it has only a `location`, a `stationId` or a `measurement`. */
export function ruleForm(rule, kinds) {
  const form = viewState(`rule form ${JSON.stringify([me().id, rule.id ?? rule])}`, {
    ...(rule.id ? valuesOf(rule, rule.units) : blankValues(rule.measurement)),
    placeId: rule.location?.id ?? null,
    stationId: rule.stationId ?? null,
  });
  const subject = subjectOf(form);
  const measurement = measurementOf(form.measurement, kinds);

  async function onSubmit(element) {
    const input = toInput(form, subject, measurementOf(form.measurement, kinds));
    await changeRulesAndAreas(rule.id ? UPDATE_RULE : CREATE_RULE, { id: rule.id, input });
    toast(["The rule “", h("bdi", {}, input.name), "” is saved."], { key: "rule saved" });
    if (element.isConnected) location.hash = href("alerts");
  }

  const severities = SEVERITIES.map((severity) => [severity, formatEnum(severity)]);
  return asyncForm(
    { key: "rule", class: "stack", "aria-label": "Rule", onSubmit },
    card("Where", placeFields(form, subject, Boolean(measurement.forecastable && form.forecastHours))),
    card(
      "When",
      h(
        "div",
        { class: "stack" },
        !rule.id && templateChoice(form),
        conditionFields(form, subject, measurement, kinds),
      ),
    ),
    card(
      "The alert",
      fieldRow(
        textField({
          id: "rule-name",
          label: "Name",
          hint: "It is the title of the alert. Only you can see it.",
          placeholder: defaultName(measurement),
          maxlength: MAX_NAME,
          autocapitalize: "sentences",
          value: form.name,
          onInput: (name) => form.set({ name }),
        }),
        menuField({
          id: "rule-severity",
          label: "Severity",
          options: severities,
          selected: form.severity,
          onChange: (severity) => form.set({ severity }),
        }),
      ),
    ),
    h(
      "div",
      { class: "notice rule-sentence" },
      icon("bell"),
      h("p", { role: "status" }, sentence(form, subject, measurement)),
    ),
    h(
      "div",
      { class: "row" },
      h("button", { class: "primary" }, rule.id ? "Save the rule" : "Add the rule"),
      h("a", { class: "button", href: href("alerts") }, "Cancel"),
    ),
  );
}

/** Returns the chosen `place` and `station`, as far as they have loaded, and the `result` of their query. */
function subjectOf({ placeId, stationId }) {
  const ofPlace = placeId && query(PLACE_QUERY, { id: placeId }, { topic: "stations" });
  const ofStation = stationId && query(STATION_QUERY, { id: stationId }, { topic: "stations" });
  const station = ofStation?.data?.station;
  const place = ofPlace?.data?.node?.name ? ofPlace.data.node : station?.location;
  return { place, station, result: ofStation ?? ofPlace };
}

function placeFields(form, { place, station, result }, isForecast) {
  const onPick = ({ id }) => form.set({ placeId: id, stationId: null });
  const status = () => {
    if (place) return [h("strong", {}, place.name), " ", h("small", {}, locationSubtitle(place))];
    if (result?.data)
      return h(
        "span",
        { class: "error-message" },
        "That place or station does not exist. Search for another.",
      );
    return h("small", {}, result ? "Loading…" : "A town, an airport, a station’s site or any coordinates.");
  };
  // A revoked station is not among those of its place.
  const stations = new Map(
    [...(place?.stations ?? []), ...(station ? [station] : [])].map((each) => [each.id, each]),
  );
  const sources = [
    ["", "The place’s weather"],
    ...[...stations].map(([id, each]) => [id, stationName(each)]),
  ];
  return [
    result?.error && errorView(result.error, result.reload),
    fieldRow(
      fieldAround(
        "rule-place",
        "Place",
        locationPicker({
          id: "rule-place",
          label: "Place",
          placeholder: place ? "Search for another place" : undefined,
          onPick,
        }),
        h("p", { role: "status" }, status()),
      ),
      stations.size > 0 &&
        menuField({
          id: "rule-source",
          label: "Source",
          options: sources,
          selected: station?.id ?? form.stationId ?? "",
          onChange: (id) => form.set({ placeId: place.id, stationId: id || null }),
          note: h(
            "small",
            {},
            station && isForecast
              ? "A station has no forecast, so the rule uses its place’s."
              : "A station offers its own sensors.",
          ),
        }),
    ),
  ];
}

function sentence(form, { place, station }, measurement) {
  const condition = conditionOf(form, measurement);
  if (!place) return "Choose a place, and this will say what the rule does.";
  if (!condition) return "Give a threshold, and this will say what the rule does.";
  const where =
    station && !condition.forecastHours ? `at ${station.name ?? station.code}` : `in ${place.name}`;
  return [
    h("strong", {}, "Alert me if ", ruleCondition(condition, measurement, where), "."),
    !measurement.isFlag && " A value that hovers around the threshold raises only one alert.",
  ];
}

function defaultName({ label }) {
  return `${label} alert`;
}

/** Returns the API's `AlertRuleInput`, or throws the first problem. */
function toInput(form, { place }, measurement) {
  // The form has the ids from the start, so it can be saved while the place or station is still loading.
  const [stationId, locationId] = [form.stationId, place?.id ?? form.placeId];
  if (!stationId && !locationId)
    throw fieldError("rule-place", "Search for a place, and choose it from the list.");
  const condition = checkedCondition(form, measurement);
  // A station has no forecast of its own, so its place's is used.
  const subject = stationId && !(condition.forecastHours && locationId) ? { stationId } : { locationId };
  return {
    name: form.name.trim() || defaultName(measurement),
    severity: form.severity,
    ...subject,
    ...condition,
  };
}
