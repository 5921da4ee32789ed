// The figures above a history chart: the extremes, mean or total of each measurement over the period.

import { isFlag, seriesUnit, TIME_STYLES } from "../charts/history-chart.js";
import { h, memoize } from "../ui/dom.js";
import { statList } from "../ui/layout.js";
import { formatTime } from "../ui/time.js";
import { formatMeasurement } from "../ui/units.js";

export const historySummary = memoize(({ series, step }, zone, units) => {
  const when = ({ time }) => formatTime(time, zone, { ...TIME_STYLES[step], timeZoneName: undefined });
  const stats = series
    .filter(({ points }) => points.length > 0)
    .flatMap((one) =>
      figures(one, step).map(([label, value, point]) => [
        label,
        [formatMeasurement(value, seriesUnit(one, units)), point && h("small", {}, " ", when(point))],
      ]),
    );
  return stats.length > 0 && statList(stats);
});

/** Returns `[label, value, point]` for each figure, where `point` is the one that has an extreme. */
function figures(series, step) {
  const { label, aggregation, points } = series;
  if (isFlag(series) || aggregation === "DIRECTION") return [];
  const total = points.reduce((sum, { value }) => sum + value, 0);
  if (aggregation === "SUM") return [[`${label}, total`, total]];
  const [low, high] = [(point) => point.min ?? point.value, (point) => point.max ?? point.value];
  const lowest = points.reduce((a, b) => (low(b) < low(a) ? b : a));
  const highest = points.reduce((a, b) => (high(b) > high(a) ? b : a));
  // The points count equally, so a day on which the station reported every second outweighs no other. The
  // mean therefore depends on the step, which its label names.
  const meanLabel = step === "RAW" ? "Mean" : `Mean of the ${step.toLowerCase()}s`;
  return [
    ["Highest", high(highest), highest],
    ["Lowest", low(lowest), lowest],
    ...(aggregation === "MEAN" ? [[meanLabel, total / points.length]] : []),
  ];
}
