// The colours of values on the map. Along each scale the lightness only rises or only falls, so the order of
// the values can be read with any kind of colour blindness.

import { valueTicks } from "../charts/scales.js";
import { inUnit } from "../ui/units.js";

const MAX_STEPS = 9;
// The share of values at each end that the scale ignores, so that one faulty sensor cannot flatten it.
const OUTLIERS = 0.02;
// The lightness, chroma and hue (OKLCH) of the lowest, the middle and the highest colour.
const COLD_TO_HOT = [
  [0.38, 0.15, 265],
  [0.64, 0.19, 365],
  [0.92, 0.17, 460],
];
const LITTLE_TO_MUCH = [
  [0.95, 0.09, 110],
  [0.67, 0.11, 200],
  [0.34, 0.14, 285],
];

/**
 * Returns a scale for metric values. Its `limits` are round numbers in the unit, and have `digits` decimals.
 * `colours` has one more entry than that, each with a `fill` and the colour of `text` on it.
 */
export function colourScale(values, unit) {
  const sorted = Float64Array.from(values).sort();
  const skipped = Math.floor(OUTLIERS * sorted.length);
  const [low, high] = [sorted[skipped], sorted.at(-1 - skipped)].map((value) => inUnit(value, unit));
  // Without a least range, tiny differences would look dramatic.
  const missing = Math.max(0, (unit.minRange ?? 4) - (high - low));
  const start = low >= 0 && !unit.isTemperature ? Math.max(0, low - missing / 2) : low - missing / 2;
  const ticks = valueTicks([start, start + high - low + missing], MAX_STEPS);
  const limits = ticks.values.filter((limit) => limit > start);
  const ramp = unit.isTemperature ? COLD_TO_HOT : LITTLE_TO_MUCH;
  const colours = [start, ...limits].map((_, index) => colourAt(ramp, index / limits.length));
  // The tolerance is for limits such as 3 × 0.1, which is slightly more than 0.3.
  const colourOf = (value) =>
    colours[limits.findLastIndex((limit) => inUnit(value, unit) >= limit - 1e-9) + 1];
  return { limits, digits: ticks.digits, colours, colourOf };
}

function colourAt([lowest, middle, highest], position) {
  const [from, to, share] =
    position < 0.5 ? [lowest, middle, 2 * position] : [middle, highest, 2 * position - 1];
  const [lightness, chroma, hue] = from.map((value, index) => value + share * (to[index] - value));
  return { fill: `oklch(${lightness} ${chroma} ${hue})`, text: lightness < 0.6 ? "#fff" : "#000" };
}
