// Calendar arithmetic in a time zone. A "wall time" is a local time written as if it were UTC, so that adding
// days or months to it is not affected by daylight saving time. A step is a value of the API's `Step` enum.

import { DAY, HOUR, zoneOffset } from "./time.js";

export function toWallTime(time, zone) {
  return time + zoneOffset(time, zone);
}

/** As on the server, a time that occurs twice is the first, and one that is skipped has the old offset. */
export function fromWallTime(wallTime, zone) {
  const candidates = [-DAY, DAY].map((shift) => wallTime - zoneOffset(wallTime + shift, zone));
  return candidates.find((time) => toWallTime(time, zone) === wallTime) ?? candidates[0];
}

/** Returns the start of the local day that is `months` and then `days` after the day of `time`. */
export function addToDay(time, zone, { months = 0, days = 0 }) {
  const { year, month, day } = dateParts(time, zone);
  const daysInMonth = new Date(Date.UTC(year, month + months + 1, 0)).getUTCDate();
  return fromWallTime(Date.UTC(year, month + months, Math.min(day, daysInMonth) + days), zone);
}

export function isStartOfDay(time, zone) {
  return startOfStep(time, "DAY", zone) === time;
}

export function startOfStep(time, step, zone) {
  if (step === "RAW") return time;
  const { year, month, day } = dateParts(time, zone);
  const date = { YEAR: [year, 0], MONTH: [year, month] }[step] ?? [year, month, day];
  const start = fromWallTime(Date.UTC(...date), zone);
  // Hours count from the start of the day, so in India they begin at half past the hour of UTC.
  return step === "HOUR" ? time - ((time - start) % HOUR) : start;
}

/** Returns the end of the step that begins at `start`. */
export function endOfStep(start, step, zone) {
  if (step === "RAW") return start;
  if (step === "HOUR") return start + HOUR;
  return addToDay(start, zone, { DAY: { days: 1 }, MONTH: { months: 1 }, YEAR: { months: 12 } }[step]);
}

/** `month` counts from 0. */
export function dateParts(time, zone) {
  const date = new Date(toWallTime(time, zone));
  return { year: date.getUTCFullYear(), month: date.getUTCMonth(), day: date.getUTCDate() };
}
