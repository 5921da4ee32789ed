// A card that charts a location's daily highs, lows and precipitation, over a range of one week to five
// years.

import { fetchLocation } from "../api/locations.js";
import { chart } from "../charts/chart.js";
import { band, bars, toPoints } from "../charts/marks.js";
import { segmentedControl } from "../ui/controls.js";
import { card } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { DATE_FORMAT, DAY, localDate } from "../ui/time.js";

const FIELDS = `history(from: $first, to: $last, units: $units) { date high low precipitation }
  current { time }`;
// The label of each range, by its length in days.
const RANGES = { 7: "Week", 30: "Month", 365: "Year", 1826: "5 years" };

export function historyCard(location, { units, signal }) {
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
    return recent.history.length === 0 && recent.current ? loadUpTo(Date.parse(recent.current.time)) : recent;
  }

  function render({ first, last, history }, renderSignal) {
    if (history.length === 0) return emptyMessage("There are no readings from these days.");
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

/**
 * Returns the chart's two panels. In a series, `mark` draws the points (`band` fills the area between low and
 * high), `tone` is the CSS class for its colour, and `maxGap` is the longest time that a line bridges.
 */
function buildPanels(days, units) {
  const wholeDay = ({ date }) => ({ start: Date.parse(date) - DAY / 2, end: Date.parse(date) + DAY / 2 });
  const extremes = toPoints(days, "high", ({ low }) => ({ low }));
  const temperature = { name: "Temperature", mark: band, tone: "warm", maxGap: DAY, points: extremes };
  const rain = {
    name: "Precipitation",
    mark: bars,
    tone: "rain",
    points: toPoints(days, "precipitation", wholeDay),
  };
  return [
    { title: "High and low", unit: units.temperature, height: 140, series: [temperature] },
    { title: "Precipitation", unit: units.rain, height: 60, fromZero: true, series: [rain] },
  ];
}
