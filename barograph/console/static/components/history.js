// A card that charts a location's daily highs, lows and precipitation, over a range of one week to five
// years.

import { fetchLocation } from "../api/locations.js";
import { chart } from "../charts/chart.js";
import { band, bars, toPoints } from "../charts/marks.js";
import { segmentedControl } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { card } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { DATE_FORMAT, DAY, localDate } from "../ui/time.js";
import { backfillHelp } from "./missing-weather.js";

const FIELDS = "history(from: $first, to: $last, units: $units) { date high low precipitation modelled }";
// The label of each range, by its length in days.
const RANGES = { 7: "Week", 30: "Month", 365: "Year", 1826: "5 years" };

export function historyCard(location, { demo, units, signal }) {
  let rangeDays = 30;

  async function loadUpTo(time) {
    const last = localDate(time, location.timeZone);
    const first = localDate(Date.parse(last) - (rangeDays - 1) * DAY, "UTC");
    const variables = { first, last, units: units.name };
    return { first, last, ...(await fetchLocation("History", location.id, FIELDS, { variables, signal })) };
  }

  /**
   * Loads the range that ends today. If it is empty, as with an imported archive that ended years ago, loads
   * the range that ends at the latest reading instead.
   */
  async function load() {
    const recent = await loadUpTo(Date.now());
    if (recent.history.length > 0) return recent;
    const { current } = await fetchLocation("LatestReading", location.id, "current { time }", { signal });
    const older = current && (await loadUpTo(Date.parse(current.time)));
    return older?.history.length > 0 ? older : recent;
  }

  function render({ first, last, history }, renderSignal) {
    // The demo has its own data folder, which the command would not fill.
    const help = !demo && backfillHelp(location, first);
    if (history.length === 0) {
      const text = "There are no readings from these days.";
      return help ? h("div", { class: "help" }, h("p", {}, h("strong", {}, text)), help) : emptyMessage(text);
    }
    const modelledDays = history.filter(({ modelled }) => modelled).length;
    return [
      historyChart(first, last, history, renderSignal),
      modelledDays > 0 && h("small", { class: "chart-note" }, modelledNote(modelledDays, history.length)),
      help &&
        history[0].date > first &&
        h(
          "details",
          // A location that was first opened today has a day or two, which is as good as no history.
          { class: "more", open: history.length <= 2 },
          h("summary", {}, "The earlier days have no readings"),
          h("div", { class: "help" }, help),
        ),
    ];
  }

  function historyChart(first, last, history, renderSignal) {
    // The dates are already local to the location, so they are drawn in UTC to avoid a second shift.
    return chart({
      label: `Daily history of ${location.name}`,
      timeStyle: DATE_FORMAT,
      signal: renderSignal,
    }).draw({
      from: Date.parse(first) - DAY / 2,
      to: Date.parse(last) + DAY / 2,
      zone: "UTC",
      panels: buildPanels(history, units),
    });
  }

  function onChange(days) {
    rangeDays = Number(days);
    content.reload();
  }

  const content = asyncView({ signal, load, render });
  return card(
    "History",
    content,
    segmentedControl({ name: "range", label: "Range", options: RANGES, selected: "30", onChange }),
  );
}

function modelledNote(modelledDays, allDays) {
  return modelledDays === allDays
    ? "This history is modelled: all or part of each day comes from a weather model, not from measurements."
    : `The paler days (${modelledDays} of ${allDays}) are modelled: all or part of each comes from a weather model.`;
}

/**
 * Returns the chart's two panels. In a series, `mark` draws the points (`band` fills the area between low and
 * high), `tone` is the CSS class for its colour, and `maxGap` is the longest time that a line bridges.
 */
function buildPanels(days, units) {
  const wholeDay = ({ date }) => ({ start: Date.parse(date) - DAY / 2, end: Date.parse(date) + DAY / 2 });
  // Returns a series of the measured days, and one of the modelled days.
  const seriesPair = (name, mark, tone, field, extraFields) =>
    [false, true].map((isModelled) => ({
      name: isModelled ? `${name}, modelled` : name,
      mark,
      tone: isModelled ? `${tone} modelled` : tone,
      maxGap: DAY,
      points: toPoints(
        days.filter(({ modelled }) => Boolean(modelled) === isModelled),
        field,
        extraFields,
      ),
    }));
  const temperature = seriesPair("Temperature", band, "warm", "high", ({ low }) => ({ low }));
  const rain = seriesPair("Precipitation", bars, "rain", "precipitation", wholeDay);
  return [
    { title: "High and low", unit: units.temperature, height: 140, series: temperature },
    { title: "Precipitation", unit: units.rain, height: 60, fromZero: true, series: rain },
  ];
}
