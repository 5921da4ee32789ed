// Describes a day's sunrise and sunset, including the polar day and night, which have neither.

import { formatTime, TIME_FORMAT } from "./time.js";

/** Returns the sunrise and sunset as text. `isSunUp` tells the polar day from the polar night. */
export function daylightText({ sunrise, sunset }, zone, isSunUp) {
  if (!sunrise && !sunset)
    return isSunUp ? "Polar day: the sun does not set" : "Polar night: the sun does not rise";
  const event = (name, time) =>
    time ? `${name} ${formatTime(time, zone, TIME_FORMAT)}` : `No ${name.toLowerCase()}`;
  return `${event("Sunrise", sunrise)} · ${event("Sunset", sunset)}`;
}

/**
 * Returns whether the sun is up throughout `days[index]`, a day without a sunrise or sunset. The days start
 * today. The sun stays as the last sunrise or sunset before that day left it or, without one, as it is now.
 */
export function isPolarDay(days, index, isDayNow) {
  const earlier = days.slice(0, index).findLast(({ sunrise, sunset }) => sunrise || sunset);
  return earlier ? !earlier.sunset : isDayNow;
}
