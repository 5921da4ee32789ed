// Periods of history, and how a URL names them. A period is `{ from, to }` in milliseconds, where `to` is not
// included. A length is `{ months }`, `{ days }` or `{ ms }`, because months and days vary in duration.

import {
  addToDay,
  dateParts,
  endOfStep,
  fromWallTime,
  isStartOfDay,
  startOfStep,
  toWallTime,
} from "./calendar.js";
import { DATE_FORMAT, DAY, HOUR, MINUTE, TIME_FORMAT, zoneOffset } from "./time.js";

// The server accepts no earlier reading.
export const FIRST_DATE = "1800-01-01";
export const LAST_DATE = "2199-12-31";
export const PRESETS = {
  hour: { label: "Hour", length: { ms: HOUR } },
  day: { label: "Day", length: { days: 1 } },
  week: { label: "Week", length: { days: 7 } },
  month: { label: "Month", length: { months: 1 } },
  year: { label: "Year", length: { months: 12 } },
  decade: { label: "Decade", length: { months: 120 } },
  all: { label: "All" },
};
// A period is shown in the first step whose `usualUpTo` it does not exceed. The user may choose another, in
// a period that is longer than its `duration` and at most `upTo`, which keeps a chart under 10,000 points.
export const STEPS = {
  RAW: { label: "Every reading", duration: 0, usualUpTo: 6 * HOUR, upTo: 32 * DAY },
  HOUR: { label: "By the hour", duration: HOUR, usualUpTo: 15 * DAY, upTo: 400 * DAY },
  DAY: { label: "By the day", duration: 25 * HOUR, usualUpTo: 800 * DAY, upTo: 3700 * DAY },
  MONTH: { label: "By the month", duration: 32 * DAY, usualUpTo: 11_000 * DAY, upTo: Infinity },
  YEAR: { label: "By the year", duration: 367 * DAY, usualUpTo: Infinity, upTo: Infinity },
};
const BOUND = /^(\d{4}-\d\d-\d\d)(?:T(\d\d:\d\d)(Z|[+-]\d\d:\d\d)?)?$/;

/**
 * Reads the URL's `period`, or its `from` and `to`. Returns `{ preset }` for a period that follows the clock,
 * `{ period }` for a fixed one, or `{ problem }`.
 */
export function readSelection({ period: preset, from, to }, zone, defaultPreset) {
  if (from === undefined && to === undefined) {
    if (Object.hasOwn(PRESETS, preset ?? defaultPreset)) return { preset: preset ?? defaultPreset };
    return { problem: `The period must be one of: ${Object.keys(PRESETS).join(", ")}.` };
  }
  const period = { from: parseBound(from, zone, false), to: parseBound(to, zone, true) };
  if (Object.values(period).some(Number.isNaN))
    return { problem: "The period needs a start and an end, each a date in the years 1800 to 2199." };
  return period.from < period.to ? { period } : { problem: "The period must end after it starts." };
}

/** A date as the end includes that day. A time without an offset is local. Returns NaN for invalid text. */
function parseBound(text, zone, isEnd) {
  const [, date, time, offset] = text?.match(BOUND) ?? [];
  const wallTime = Date.parse(`${date}T${time ?? "00:00"}Z`);
  // Browsers read 30 February as a day in March.
  const exists = !Number.isNaN(wallTime) && new Date(wallTime).toISOString().startsWith(date);
  if (!exists || date < FIRST_DATE || date > LAST_DATE) return NaN;
  return offset ? Date.parse(text) : fromWallTime(wallTime + (isEnd && !time ? DAY : 0), zone);
}

/** Returns `from` and `to` as text, in the form that both the page's URL and the REST API take. */
export function periodParameters(period, zone) {
  const { from, to } = period;
  const wallText = (time) => new Date(toWallTime(time, zone)).toISOString().slice(0, 16);
  if (isWholeDays(period, zone))
    return { from: wallText(from).slice(0, 10), to: wallText(to - 1).slice(0, 10) };

  function timeText(time) {
    const [text, offset] = [wallText(time), zoneOffset(time, zone)];
    if (fromWallTime(time + offset, zone) === time) return text;
    // The clocks were set back, and this is the second time that they showed this.
    return `${text}${offset < 0 ? "-" : "+"}${new Date(Math.abs(offset)).toISOString().slice(11, 16)}`;
  }

  return { from: timeText(from), to: timeText(to) };
}

export function isWholeDays({ from, to }, zone) {
  return isStartOfDay(from, zone) && isStartOfDay(to, zone);
}

/** Returns the period of that length whose last minute or day holds `time`. */
export function periodUpTo(time, length, zone) {
  const to = length.ms ? (Math.floor(time / MINUTE) + 1) * MINUTE : addToDay(time, zone, { days: 1 });
  return { from: move(to, length, -1, zone), to };
}

/** Returns the period of that length whose first minute or day holds `time`. */
export function periodFrom(time, length, zone) {
  const from = length.ms ? Math.floor(time / MINUTE) * MINUTE : startOfStep(time, "DAY", zone);
  return { from, to: move(from, length, 1, zone) };
}

function move(time, { ms, days = 0, months = 0 }, direction, zone) {
  if (ms) return time + direction * ms;
  return addToDay(time, zone, { days: direction * days, months: direction * months });
}

export function lengthOf(period, zone) {
  const { from, to } = period;
  if (!isWholeDays(period, zone)) return { ms: to - from };
  const [first, last] = [from, to].map((time) => dateParts(time, zone));
  const months = 12 * (last.year - first.year) + last.month - first.month;
  // Both directions are tried, because a month before 31 March is 28 February, but not the reverse.
  const isMonths = move(from, { months }, 1, zone) === to || move(to, { months }, -1, zone) === from;
  return isMonths ? { months } : { days: Math.round((to - from) / DAY) };
}

/** Returns the name of the preset that has this length, if there is one. */
export function presetOfLength(length) {
  return Object.keys(PRESETS).find((name) => JSON.stringify(PRESETS[name].length) === JSON.stringify(length));
}

export function stepsFor({ from, to }) {
  const fits = ({ duration, upTo }) => to - from > duration && to - from <= upTo;
  return Object.keys(STEPS).filter((step) => fits(STEPS[step]));
}

export function usualStep({ from, to }) {
  return Object.keys(STEPS).find((step) => to - from <= STEPS[step].usualUpTo);
}

/** Widens a period to whole steps, because a part of a step has no summary. */
export function inWholeSteps(period, step, zone) {
  if (step === "RAW") return period;
  const [from, lastStart] = [period.from, period.to - 1].map((time) => startOfStep(time, step, zone));
  return { from, to: endOfStep(lastStart, step, zone) };
}

export function periodLabel(period, zone) {
  const [style, end] = isWholeDays(period, zone)
    ? [DATE_FORMAT, period.to - 1]
    : [{ ...DATE_FORMAT, ...TIME_FORMAT }, period.to];
  return new Intl.DateTimeFormat(undefined, { ...style, timeZone: zone }).formatRange(period.from, end);
}
