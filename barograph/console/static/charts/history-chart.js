// Charts the data of a history query, with one panel for each measurement, drawn as suits its kind.

import { state } from "../store/state.js";
import { endOfStep } from "../ui/calendar.js";
import { memoize } from "../ui/dom.js";
import { STEPS } from "../ui/periods.js";
import { emptyMessage } from "../ui/states.js";
import { DATE_FORMAT, DAY, HOUR, MINUTE, TIME_FORMAT } from "../ui/time.js";
import { commonUnit, sensorKind, sensorUnit } from "../ui/units.js";
import { chart } from "./chart.js";
import { band, bars, dots, line, lineWithRange } from "./marks.js";

export const TIME_STYLES = {
  RAW: { ...DATE_FORMAT, ...TIME_FORMAT, second: "2-digit" },
  // The zone's name tells apart the two hours that have the same time when the clocks are set back.
  HOUR: { ...DATE_FORMAT, ...TIME_FORMAT, timeZoneName: "short" },
  DAY: DATE_FORMAT,
  MONTH: { month: "short", year: "numeric" },
  YEAR: { year: "numeric" },
};
// A line bridges no missing day, month or year.
const MAX_GAPS = { DAY: 1.5 * DAY, MONTH: 45 * DAY, YEAR: 500 * DAY };
// The CSS class that colours a measurement, by its metric unit.
const TONES = { "°C": "warm", hPa: "pressure", mm: "rain", "mm/h": "rain", "W/m²": "moderate" };
// A series with more points than this has a thinner line.
const DENSE_POINTS = 200;
// A custom sensor may send any number, but the axis labels only go up to trillions.
const MAX_CHART_VALUE = 1e15;

/** `height` is that of the first panel. `onZoom` is called with a period that the user has dragged across. */
export const historyChart = memoize(({ shown, step, series }, name, zone, units, height, onZoom) => {
  const isTooLarge = ({ value, min, max }) => [value, min, max].some((n) => Math.abs(n) >= MAX_CHART_VALUE);
  if (series.some(({ points }) => points.some(isTooLarge)))
    return emptyMessage("These values are too large to draw.");
  const drawn = series.filter(({ points }) => points.length > 0);
  return chart({
    label: `History of ${name}`,
    timeStyle: TIME_STYLES[step],
    ...shown,
    zone,
    onZoom,
    panels: drawn.map((one, index) => ({
      // The name of a single measurement is already above the chart.
      title: series.length > 1 ? one.label : STEPS[step].label,
      height: index === 0 ? height : height / 2.5,
      ...panel(one, step, zone, units),
    })),
  });
});

export function isFlag(series) {
  return state.setup.flagKinds.includes(sensorKind(series));
}

/** As `sensorUnit`, but a common quantity has its usual number of decimals. Any other keeps its own. */
export function seriesUnit(series, units) {
  return commonUnit(series, units) ?? sensorUnit(series, units);
}

function panel(series, step, zone, units) {
  const { mark, tone, toValues, ...options } = style(series, step);
  const times = series.points.map(({ time }) => Date.parse(time));
  const interval = usualInterval(times);
  // A line bridges two missing readings. A station that reports every second in a storm otherwise does so
  // once a minute.
  const maxGap = 3 * Math.min(Math.max(interval, MINUTE), 6 * HOUR);
  const points = series.points.map((point, index) => {
    // A reading's amount fell in the time before it.
    const start = step === "RAW" ? times[index] - Math.min(interval, 5 * MINUTE) : times[index];
    const end = endOfStep(times[index], step, zone);
    // A day, month or year is drawn at its middle. An hour is not, because the legend would say "10:30".
    const time = ["RAW", "HOUR"].includes(step) ? times[index] : (start + end) / 2;
    return { time, start, end, modelled: point.modelled, ...toValues(point) };
  });
  const unit = seriesUnit(series, units);
  // The axis covers at least 1% of the largest value, so that noise does not look like a large change.
  const minRange = unit.minRange ?? Math.max(0.1, ...points.map(({ value }) => Math.abs(value) / 100));
  return {
    unit: { ...unit, minRange },
    ...options,
    series: [false, true]
      .map((isModelled) => ({
        name: isModelled ? `${series.label}, modelled` : series.label,
        mark,
        tone: [tone, isModelled && "modelled", points.length > DENSE_POINTS && "dense"]
          .filter(Boolean)
          .join(" "),
        maxGap: MAX_GAPS[step] ?? maxGap,
        points: points.filter(({ modelled }) => modelled === isModelled),
      }))
      .filter(({ points }) => points.length > 0),
  };
}

/** `toValues` picks the numbers that `mark` draws from a point of the API. */
function style(series, step) {
  const tone = TONES[series.unit] ?? "wind";
  const plain = { mark: line, tone, toValues: ({ value }) => ({ value }) };
  if (isFlag(series)) {
    const toValues = ({ value, max }) => ({ value: max ?? value });
    return { mark: bars, tone: "moderate", toValues, fromZero: true, height: 40 };
  }
  if (series.aggregation === "SUM") return { ...plain, mark: bars, tone: "rain", fromZero: true };
  // A line from 359° to 1° would cross the whole chart.
  if (series.aggregation === "DIRECTION") return { ...plain, mark: dots, fromZero: true };
  if (series.aggregation !== "MEAN" || step === "RAW") return plain;
  if (series.name === "temperature" && step !== "HOUR") {
    const toValues = ({ value, min, max }) => ({ value: max ?? value, low: min ?? value });
    return { mark: band, tone, title: `High and low of each ${step.toLowerCase()}`, toValues };
  }
  const toValues = ({ value, min, max }) => ({ value, range: [min ?? value, max ?? value] });
  return { mark: lineWithRange, tone, toValues };
}

/** Returns the median time between readings. */
function usualInterval(times) {
  const intervals = times.slice(1).map((time, index) => time - times[index]);
  return intervals.sort((a, b) => a - b)[intervals.length >> 1] ?? MINUTE;
}
