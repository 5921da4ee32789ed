// The form that creates or edits an alert rule.

import { SEVERITIES } from "../store/alerts.js";
import { query } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { href } from "../store/route.js";
import { changeRulesAndAreas, ruleTemplates } from "../store/rules-and-areas.js";
import { me } from "../store/state.js";
import { toast } from "../store/toasts.js";
import { asyncForm, chipChoice } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { compareLabels, formatEnum, locationSubtitle, stationName } from "../ui/labels.js";
import { card } from "../ui/layout.js";
import { formatDuration, measurementOf, ruleCondition, thresholdInUserUnits } from "../ui/rule-wording.js";
import { errorView, whenLoaded } from "../ui/states.js";
import { currentUnits, formatMeasurement, parseNumber, sensorKind, sensorUnit } from "../ui/units.js";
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
// `threshold` is the text of its field, in the system `units`. `template` is the name of the ready-made rule.
const BLANK = {
  template: "",
  name: "",
  measurement: "temperature",
  direction: "below",
  threshold: "",
  forMinutes: 0,
  sumMinutes: 60,
  forecastHours: null,
  severity: "MODERATE",
};
const DURATIONS = [0, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
const WINDOWS = [10, 30, 60, 180, 360, 720, 1440, 2880, 4320, 10_080];
const FORECAST_HOURS = [3, 6, 12, 18, 24, 48, 72, 120, 168];
const FLAG_THRESHOLDS = { above: 0, below: 1 };
const MAX_NAME = 100;

/** `rule` is the one to edit. For a new rule, it has only a `location`, a `stationId` or a `measurement`. */
export function ruleForm(rule, kinds) {
  const form = viewState(`rule form ${JSON.stringify([me().id, rule.id ?? rule])}`, {
    ...BLANK,
    ...(rule.id
      ? valuesOf(rule, rule.units)
      : { measurement: rule.measurement ?? BLANK.measurement, units: currentUnits().name }),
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
    card("Where", placeFields(form, subject)),
    card(
      "When",
      h(
        "div",
        { class: "stack" },
        !rule.id && templateChoice(form, subject),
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

/** Returns the form's values for a rule or a template, whose threshold is in the system `units`. */
function valuesOf(
  { name, measurement, above, below, forMinutes, sumMinutes, forecastHours, severity },
  units,
) {
  const [direction, threshold] = above === null ? ["below", below] : ["above", above];
  const timing = { forMinutes, sumMinutes, forecastHours };
  return { name, measurement, direction, threshold: String(threshold), units, severity, ...timing };
}

/** Returns the chosen `place` and `station`, as far as they have loaded, and the `result` of their query. */
function subjectOf({ placeId, stationId }) {
  const ofPlace = placeId && query(PLACE_QUERY, { id: placeId }, { topic: "stations" });
  const ofStation = stationId && query(STATION_QUERY, { id: stationId }, { topic: "stations" });
  const station = ofStation?.data?.station;
  const place = ofPlace?.data?.node?.name ? ofPlace.data.node : station?.location;
  return { place, station, result: ofStation ?? ofPlace };
}

function placeFields(form, { place, station, result }) {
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
    ...[...stations].map(([id, each]) => [id, `Station ${stationName(each)}`]),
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
          note: h("small", {}, "A station offers its own sensors."),
        }),
    ),
  ];
}

function templateChoice(form, { station }) {
  const { name: units } = currentUnits();

  function choose(template) {
    if (!template) return form.set({ ...BLANK, units });
    // A station may have the sensor only with a channel, such as `soilMoisture.1`.
    const names = station?.sensors.map(({ name }) => name).sort(compareLabels) ?? [];
    const measurement = names.find(
      (name) => sensorKind({ name }) === template.measurement && !template.forecastHours,
    );
    form.set({ ...valuesOf(template, units), ...(measurement && { measurement }), template: template.name });
  }

  return whenLoaded(ruleTemplates(units), (templates) => [
    chipChoice({
      name: "rule-template",
      label: "Start from",
      options: [...templates.map(({ name }) => [name, name]), ["", "From scratch"]],
      selected: form.template,
      onChange: (chosen) => choose(templates.find(({ name }) => name === chosen)),
    }),
    h(
      "small",
      { class: "chip-note" },
      templates.find(({ name }) => name === form.template)?.description ??
        "Start from a ready-made rule, or set your own below.",
    ),
  ]);
}

function conditionFields(form, { station }, measurement, kinds) {
  const { forMinutes, sumMinutes, forecastHours } = timingOf(form, measurement);
  const minutesField = (name, label, choices, selected, describe) => {
    // A rule that was made through the API may have any other number.
    const options = [...new Set([...choices, selected])]
      .sort((a, b) => a - b)
      .map((each) => [each, describe(each)]);
    return menuField({
      id: `rule-${name}`,
      label,
      options,
      selected,
      onChange: (value) => form.set({ [name]: Number(value) }),
    });
  };
  const directions = measurement.isFlag
    ? { above: "Reports Yes", below: "Reports No" }
    : { below: "Is below", above: "Is above" };
  return fieldRow(
    measurementField(form, station, measurement, kinds),
    measurement.forecastable &&
      minutesField("forecastHours", "Based on", [0, ...FORECAST_HOURS], forecastHours ?? 0, (hours) =>
        hours ? `The forecast, ${formatDuration(hours * 60)} ahead` : "What is measured",
      ),
    menuField({
      id: "rule-direction",
      label: "Condition",
      options: Object.entries(directions),
      selected: form.direction,
      onChange: (direction) => form.set({ direction }),
    }),
    !measurement.isFlag && thresholdField(form, station, measurement),
    sumMinutes && minutesField("sumMinutes", "Total over", WINDOWS, sumMinutes, formatDuration),
    (!sumMinutes || forMinutes > 0) &&
      minutesField("forMinutes", "Lasting", DURATIONS, forMinutes, (minutes) =>
        minutes ? `At least ${formatDuration(minutes)}` : "Any length of time",
      ),
  );
}

function measurementField(form, station, measurement, kinds) {
  const ofStation = station?.sensors.map(({ name }) => name) ?? [];
  const names =
    ofStation.length > 0 ? ofStation : kinds.map(({ name }) => name).filter((name) => name !== "custom");
  const options = [...new Set([...names, measurement.name])]
    .map((name) => [name, measurementOf(name, kinds).label])
    .sort(([, a], [, b]) => compareLabels(a, b));

  function onChange(name) {
    const { unit, isFlag } = measurementOf(name, kinds);
    // A threshold means nothing in another unit.
    const isComparable = unit === measurement.unit && isFlag === measurement.isFlag;
    form.set({
      measurement: name,
      sumMinutes: form.sumMinutes ?? BLANK.sumMinutes,
      ...(!isComparable && { threshold: "", direction: "above" }),
    });
  }

  const isMissing =
    ofStation.length > 0 &&
    !ofStation.includes(measurement.name) &&
    !timingOf(form, measurement).forecastHours;
  const note =
    isMissing && h("small", { class: "error-message" }, "This station has not reported this measurement.");
  return menuField({
    id: "rule-measurement",
    label: "Measurement",
    options,
    selected: measurement.name,
    onChange,
    note,
  });
}

function thresholdField(form, station, measurement) {
  const unit = sensorUnit(measurement, currentUnits());
  const number = parseNumber(form.threshold);
  const converted = number === null ? null : thresholdInUserUnits(number, form.units, measurement);
  const latest = !measurement.summable && station?.sensors.find(({ name }) => name === measurement.name);
  return textField({
    id: "rule-threshold",
    label: unit.symbol ? `Threshold (${unit.symbol})` : "Threshold",
    hint: latest && `The latest reading is ${formatMeasurement(latest.value, unit)}.`,
    // There is no `inputmode`, because the number pad of iOS has no minus sign.
    maxlength: 20,
    value: converted === number ? form.threshold : converted,
    onInput: (threshold) => form.set({ threshold, units: currentUnits().name }),
  });
}

/** Returns the durations that apply to the measurement. The form keeps the others, in case it changes back. */
function timingOf({ forMinutes, sumMinutes, forecastHours }, { summable, forecastable }) {
  return {
    forMinutes,
    sumMinutes: (summable && sumMinutes) || null,
    forecastHours: (forecastable && forecastHours) || null,
  };
}

/** Returns the fields of `AlertRuleInput` that make the condition, or null without a threshold. */
function conditionOf(form, measurement) {
  const threshold = measurement.isFlag ? FLAG_THRESHOLDS[form.direction] : parseNumber(form.threshold);
  if (threshold === null) return null;
  const limits = { above: null, below: null, [form.direction]: threshold };
  return { measurement: measurement.name, units: form.units, ...limits, ...timingOf(form, measurement) };
}

function sentence(form, { place, station }, measurement) {
  const condition = conditionOf(form, measurement);
  if (!place) return "Choose a place, and this will say what the rule does.";
  if (!condition) return "Give a threshold, and this will say what the rule does.";
  const where =
    station && !condition.forecastHours ? `at ${station.name ?? station.code}` : `in ${place.name}`;
  return [
    h("strong", {}, "Alert me when ", ruleCondition(condition, measurement, where), "."),
    !measurement.isFlag && " A value that hovers around the threshold raises only one alert.",
  ];
}

function defaultName({ label }) {
  return `${label} alert`;
}

/** Returns the API's `AlertRuleInput`, or throws the first problem. */
function toInput(form, { place, station }, measurement) {
  const condition = conditionOf(form, measurement);
  if (!place || (form.stationId && !station))
    throw fieldError("rule-place", "Search for a place, and choose it from the list.");
  if (!condition) throw fieldError("rule-threshold", "The threshold must be a number, such as −2 or 12.5.");
  const { forMinutes, sumMinutes, forecastHours } = condition;
  if (forecastHours && Math.max(forMinutes, sumMinutes) > forecastHours * 60)
    throw fieldError(
      "rule-forecastHours",
      "The forecast must reach at least as far ahead as the condition lasts.",
    );
  if (forecastHours && sumMinutes && sumMinutes < 60)
    throw fieldError("rule-sumMinutes", "Forecasts are hourly, so the total must be over at least an hour.");
  // A station has no forecast of its own.
  const subject = station && !condition.forecastHours ? { stationId: station.id } : { locationId: place.id };
  return {
    name: form.name.trim() || defaultName(measurement),
    severity: form.severity,
    ...subject,
    ...condition,
  };
}
