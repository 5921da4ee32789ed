// Says in plain words what an alert rule does, in the user's units.

import { currentUnits, inUnit, sensorKind, sensorUnit, toMetric, unitSystem } from "./units.js";

// Each unit has its length in minutes, and the count from which it is used: 48 hours, but 3 days.
const DURATION_UNITS = [
  ["day", 24 * 60, 3],
  ["hour", 60, 1],
  ["minute", 1, 0],
];

/** Returns the entry of `measurementKinds` for a name such as `soilMoisture.2`, with that sensor's label. */
export function measurementOf(name, kinds) {
  const kind = kinds.find((other) => other.name === sensorKind({ name })) ?? { label: name, unit: null };
  const [, channel] = name.split(".");
  const suffix = !channel ? "" : /^\d+$/.test(channel) ? ` ${channel}` : ` (${channel})`;
  const label = kind.name === "custom" ? channel : kind.label + suffix;
  // A forecast has no channels.
  return { ...kind, name, label, forecastable: kind.forecastable && !channel };
}

/** Converts a threshold from the system named `units` to the user's. */
export function thresholdInUserUnits(value, units, measurement) {
  const [from, to] = [unitSystem(units), currentUnits()].map((system) => sensorUnit(measurement, system));
  return from.symbol === to.symbol ? value : Number(inUnit(toMetric(value, from), to).toFixed(2));
}

export function formatDuration(minutes) {
  const [unit, length] = DURATION_UNITS.find(
    ([, length, least]) => minutes % length === 0 && minutes >= least * length,
  );
  return `${minutes / length}\u00a0${unit}${minutes === length ? "" : "s"}`;
}

/**
 * Returns a clause such as "the temperature in Bern stays below 0 °C for 30 minutes". `where` is "in Bern",
 * as text or elements.
 */
export function ruleCondition(rule, measurement, where) {
  const { above, forMinutes, sumMinutes, forecastHours } = rule;
  const isAbove = above !== null;
  const lasting = forMinutes > 0 ? ` for ${formatDuration(forMinutes)}` : "";
  if (measurement.isFlag)
    return [`“${measurement.label}” `, where, ` reports ${isAbove ? "Yes" : "No"}${lasting}`];
  const threshold = formatThreshold(rule, measurement);
  const comparison = sumMinutes
    ? `${isAbove ? "more" : "less"} than ${threshold} in ${formatDuration(sumMinutes)}`
    : `${isAbove ? "above" : "below"} ${threshold}`;
  const [present, infinitive] = sumMinutes ? ["totals", "total"] : lasting ? ["stays", "stay"] : ["is", "be"];
  const verb = forecastHours ? `is forecast to ${infinitive}` : present;
  const ahead = forecastHours ? ` within ${formatDuration(forecastHours * 60)}` : "";
  return [`${inSentence(measurement)} `, where, ` ${verb} ${comparison}${lasting}${ahead}`];
}

function formatThreshold({ above, below, units }, measurement) {
  const { symbol } = sensorUnit(measurement, currentUnits());
  const number = thresholdInUserUnits(above ?? below, units, measurement);
  return number.toLocaleString(undefined, { maximumSignificantDigits: 12 }) + (symbol && `\u00a0${symbol}`);
}

/** A label such as "UV index" or "PM2.5" keeps its capitals, and one with a channel needs no article. */
function inSentence({ name, label }) {
  if (name === "feelsLike") return "the feels-like temperature";
  if (name.startsWith("custom.") || !/^[A-Z][a-z]/.test(label)) return label;
  return `${name.includes(".") ? "" : "the "}${label[0].toLowerCase()}${label.slice(1)}`;
}
