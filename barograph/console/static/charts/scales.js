// Scales and axis ticks for the charts. Times and durations are in milliseconds, and a step is the distance
// between two ticks.

import { dateParts, fromWallTime, isStartOfDay, toWallTime } from "../ui/calendar.js";
import { DAY, formatTime, HOUR, MINUTE, TIME_FORMAT, zoneOffset } from "../ui/time.js";

const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 3, 7, 14].map((days) => days * DAY),
];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200];
const MONTH = 30.44 * DAY;

/** Returns a function that maps the domain [from, to] linearly onto the range [start, end]. */
export function linearScale([from, to], [start, end]) {
  return (value) => start + ((value - from) / (to - from)) * (end - start);
}

/** Returns an axis range that contains the values with a margin, and is at least `minRange` wide. */
export function valueRange(values, { minRange, fromZero }) {
  const [min, max] = [Math.min(...values), Math.max(...values)];
  if (fromZero) return [0, Math.max(1.08 * max, minRange)];
  const margin = Math.max(0.08 * (max - min), (minRange - (max - min)) / 2);
  return [min - margin, max + margin];
}

/**
 * Returns up to about `count` round tick values in the range, and the number of decimals that their labels
 * need.
 */
export function valueTicks([low, high], count) {
  const roughStep = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(roughStep));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= roughStep);
  const values = [];
  for (let index = Math.ceil(low / step); index * step <= high; index++) values.push(index * step);
  return { values, digits: Math.max(0, -Math.floor(Math.log10(step))) };
}

/**
 * Returns up to about `count` ticks, at round local times in the time zone. A major tick is a midnight among
 * hours, or a January among months.
 */
export function timeTicks(from, to, zone, count) {
  const roughStep = (to - from) / count;
  // On an axis of many days, hours would crowd out the dates.
  const step = TIME_STEPS.find((length) => length >= Math.max(roughStep, to - from > 4 * DAY ? DAY : 0));
  if (!step)
    return monthTicks(from, to, zone, MONTH_STEPS.find((months) => months * MONTH >= roughStep) ?? 2400);
  // Ticks up to an hour apart advance by elapsed time, because the clocks may repeat or skip an hour.
  const toTime =
    step > HOUR
      ? (wallTime) => fromWallTime(wallTime, zone)
      : (wallTime) => wallTime - zoneOffset(from, zone);
  const ticks = [];
  for (let wallTime = Math.ceil(toWallTime(from, zone) / step) * step; ; wallTime += step) {
    const time = toTime(wallTime);
    if (time > to) return ticks;
    const isMajor = step < DAY && isStartOfDay(time, zone);
    ticks.push({ time, isMajor, label: formatTime(time, zone, tickFormat(step, isMajor, to - from)) });
  }
}

function tickFormat(step, isMidnight, axisDuration) {
  const day = { weekday: "short", day: "numeric" };
  if (step < HOUR) return TIME_FORMAT;
  if (step < DAY) return isMidnight ? day : { hour: "numeric" };
  if (axisDuration <= 4 * DAY) return day;
  return axisDuration < 10 * DAY ? { ...day, month: "short" } : { day: "numeric", month: "short" };
}

function monthTicks(from, to, zone, monthsPerTick) {
  const ticks = [];
  // Months count from the year 0, so that ticks ten years apart fall on round years.
  const first = Math.floor((12 * dateParts(from, zone).year) / monthsPerTick) * monthsPerTick;
  for (let month = first; ; month += monthsPerTick) {
    const time = fromWallTime(Date.UTC(Math.floor(month / 12), month % 12), zone);
    if (time > to) return ticks;
    const isMajor = month % 12 === 0;
    const label = formatTime(time, zone, isMajor ? { year: "numeric" } : { month: "short" });
    if (time >= from) ticks.push({ time, isMajor, label });
  }
}
