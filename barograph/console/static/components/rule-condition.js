// The part of a rule's form that sets its condition: the ready-made rules, the measurement, its threshold and
// its durations.

import { ruleTemplates } from "../store/rules-and-areas.js";
import { chipChoice } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { compareLabels } from "../ui/labels.js";
import { formatDuration, measurementOf, thresholdInUserUnits } from "../ui/rule-wording.js";
import { whenLoaded } from "../ui/states.js";
import { currentUnits, formatMeasurement, parseNumber, sensorKind, sensorUnit } from "../ui/units.js";
import { fieldError, fieldRow, menuField, textField } from "./setup-fields.js";

// `threshold` is the text of its field, in the system `units`. `template` is the name of the ready-made rule.
const BLANK = {
  template: "",
  name: "",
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
// For any other measurement, a high value is the usual worry.
const WORSE_WHEN_LOW = [
  "temperature",
  "soilTemperature",
  "soilMoisture",
  "pressure",
  "batteryVoltage",
  "visibility",
];

export function blankValues(name) {
  const measurement = name ?? "temperature";
  return { ...BLANK, measurement, direction: usualDirection(measurement), units: currentUnits().name };
}

function usualDirection(name) {
  return WORSE_WHEN_LOW.includes(sensorKind({ name })) ? "below" : "above";
}

/** Returns the form's values for a rule or a template, whose threshold is in the system `units`. */
export function valuesOf(
  { name, measurement, above, below, forMinutes, sumMinutes, forecastHours, severity },
  units,
) {
  const [direction, threshold] = above === null ? ["below", below] : ["above", above];
  const timing = { forMinutes, sumMinutes, forecastHours };
  return { name, measurement, direction, threshold: String(threshold), units, severity, ...timing };
}

export function templateChoice(form) {
  const { name: units } = currentUnits();

  function choose(template) {
    form.set(template ? { ...valuesOf(template, units), template: template.name } : blankValues());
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

export function conditionFields(form, { station }, measurement, kinds) {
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
  // A rule on `leak` watches `leak.1` and `leak.2` together, so it is offered beside them.
  const ofStation = (station?.sensors ?? []).flatMap((sensor) =>
    measurementOf(sensor.name, kinds).coversChannels ? [sensorKind(sensor), sensor.name] : [sensor.name],
  );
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
      // The rule is no longer the ready-made one, whose name would mislead.
      ...(form.template && { template: "", name: form.name === form.template ? "" : form.name }),
      sumMinutes: form.sumMinutes ?? BLANK.sumMinutes,
      ...(!isComparable && { threshold: "", direction: usualDirection(name) }),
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
export function conditionOf(form, measurement) {
  const threshold = measurement.isFlag ? FLAG_THRESHOLDS[form.direction] : parseNumber(form.threshold);
  if (threshold === null) return null;
  const limits = { above: null, below: null, [form.direction]: threshold };
  return { measurement: measurement.name, units: form.units, ...limits, ...timingOf(form, measurement) };
}

/** As `conditionOf`, but it throws the first problem. */
export function checkedCondition(form, measurement) {
  const condition = conditionOf(form, measurement);
  if (!condition) throw fieldError("rule-threshold", "The threshold must be a number, such as −2 or 12.5.");
  const { forMinutes, sumMinutes, forecastHours } = condition;
  if (forecastHours && Math.max(forMinutes, sumMinutes) > forecastHours * 60)
    throw fieldError(
      "rule-forecastHours",
      "The forecast must reach at least as far ahead as the condition lasts.",
    );
  if (forecastHours && sumMinutes && sumMinutes < 60)
    throw fieldError("rule-sumMinutes", "Forecasts are hourly, so the total must be over at least an hour.");
  return condition;
}
