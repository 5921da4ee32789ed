// A sparkline: a small chart without axes, which stretches to fill its container.

import { svg } from "../ui/dom.js";
import { HOUR } from "../ui/time.js";
import { area } from "./marks.js";
import { linearScale, valueRange } from "./scales.js";

/**
 * Draws hourly `points` between the ISO 8601 times `from` and `to`, or returns null if there are none. The
 * vertical axis covers at least `minRange`, `tone` is the CSS class that colours the curve, and `label` is
 * for screen readers.
 */
export function sparkline(points, { from, to, minRange, tone, label }) {
  if (points.length === 0) return null;
  const x = linearScale([Date.parse(from), Date.parse(to) - HOUR], [0, 100]);
  const y = linearScale(
    valueRange(
      points.map(({ value }) => value),
      { minRange },
    ),
    [30, 0],
  );
  const box = { viewBox: "0 0 100 32", preserveAspectRatio: "none" };
  // The line breaks where points are more than `maxGap` apart, and is filled down to the box's bottom (32).
  const curve = area({ points, maxGap: 3 * HOUR }, x, y, 32);
  return svg("svg", { class: `sparkline ${tone}`, role: "img", "aria-label": label, ...box }, curve);
}
