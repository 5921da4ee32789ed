// Scales and axis ticks for the charts. Times and durations are in milliseconds, and a step is the distance
// between two ticks.

import { DAY, formatTime, HOUR, MINUTE, TIME_FORMAT, zoneOffset } from "../ui/time.js";

const TIME_STEPS = [
  ...[1, 2, 5].map((minutes) => minutes * MINUTE),
  ...[3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 7, 14].map((days) => days * DAY),
];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24];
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
  const step = TIME_STEPS.find((length) => length >= roughStep);
  if (!step) return monthTicks(from, to, MONTH_STEPS.find((months) => months * MONTH >= roughStep) ?? 60);
  const ticks = [];
  // `wallClock` is the local time, written as if it were UTC.
  for (let wallClock = Math.ceil((from + zoneOffset(from, zone)) / step) * step; ; wallClock += step) {
    // The offset depends on the UTC time, so the inner call estimates that time first.
    const time = wallClock - zoneOffset(wallClock - zoneOffset(wallClock, zone), zone);
    if (time > to) return ticks;
    const isMajor = step < DAY && wallClock % DAY === 0;
    ticks.push({ time, isMajor, label: formatTime(time, zone, tickFormat(step, isMajor, to - from)) });
  }
}

function tickFormat(step, isMidnight, axisDuration) {
  if (step < HOUR) return TIME_FORMAT;
  if (step < DAY) return isMidnight ? { weekday: "short" } : { hour: "numeric" };
  return axisDuration < 5 * DAY ? { weekday: "short" } : { day: "numeric", month: "short" };
}

function monthTicks(from, to, monthsPerTick) {
  const ticks = [];
  for (let month = 0; ; month += monthsPerTick) {
    const time = Date.UTC(new Date(from).getUTCFullYear(), month);
    if (time > to) return ticks;
    const isMajor = month % 12 === 0;
    const label = formatTime(time, "UTC", isMajor ? { year: "numeric" } : { month: "short" });
    if (time >= from) ticks.push({ time, isMajor, label });
  }
}
