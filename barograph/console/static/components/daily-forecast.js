// The daily forecast: a strip of up to 16 days, and the details of the selected one. A bar shows each day's
// temperature range relative to that of all the days.

import { fetchLocation } from "../api/locations.js";
import { linearScale } from "../charts/scales.js";
import { daylightText, isPolarDay } from "../ui/daylight.js";
import { h, setChildren } from "../ui/dom.js";
import { conditionIcon } from "../ui/icons.js";
import { formatEnum } from "../ui/labels.js";
import { card, statList } from "../ui/layout.js";
import { asyncView, emptyMessage, loadingIndicator } from "../ui/states.js";
import { formatTime, localDate, MINUTE } from "../ui/time.js";
import { formatDegrees, formatMeasurement, PERCENT, UV_INDEX } from "../ui/units.js";
import { noProviderHelp } from "./missing-weather.js";

// The forecast for today may omit the hours that have passed, so today's extremes come from the field
// `today`, which covers the whole day.
const FIELDS = `forecast(days: 16, units: $units) {
    date high low precipitation precipitationProbability snowfall condition windSpeed windGust uvIndex
    sunrise sunset
  }
  today(units: $units) { high low windSpeed windGust uvIndex }
  hourly(hours: 1) { isDay }`;
// With these statuses, a notice higher up the page says why there is no forecast.
const EXPLAINED_STATUSES = ["NO_PROVIDER", "OVER_QUOTA", "PROVIDER_FAILING"];

/** `forecastStatus` comes from `watchForecastStatus`. */
export function dailyForecastCard(location, forecastStatus, app) {
  const { units, signal } = app;
  // This is outside `render`, so that a refresh keeps the selected day.
  let selectedDate = null;

  async function load() {
    const status = await forecastStatus.get();
    const options = { variables: { units: units.name }, signal };
    return { status, ...(await fetchLocation("Days", location.id, FIELDS, options)) };
  }

  function render({ status, forecast, today, hourly }) {
    const hasHelp = status === "NO_PROVIDER" && location.stations?.length > 0;
    element.hidden = forecast.length === 0 && !hasHelp && EXPLAINED_STATUSES.includes(status);
    if (forecast.length === 0) {
      if (hasHelp) return h("div", { class: "help" }, noProviderHelp(app));
      return status === "PENDING" ? loadingIndicator() : emptyMessage("There is no forecast for this place.");
    }
    const date = localDate(Date.now(), location.timeZone);
    const days = forecast.map((day, index) => ({
      ...day,
      ...(day.date === date && { ...today, isToday: true }),
      isPolarDay: isPolarDay(forecast, index, hourly[0]?.isDay),
    }));
    const values = days.flatMap(({ high, low }) => [high, low]).filter((value) => value !== null);
    const toPercent = linearScale([Math.min(...values), Math.max(...values)], [0, 100]);
    const selected = days.find((day) => day.date === selectedDate) ?? days[0];
    const details = h(
      "div",
      { class: "day-details", "aria-live": "polite" },
      dayDetails(selected, location, units),
    );

    function column(day) {
      function onchange() {
        selectedDate = day.date;
        setChildren(details, dayDetails(day, location, units));
      }
      const radio = h("input", { type: "radio", name: "day", checked: day === selected, onchange });
      return h("label", {}, radio, daySummary(day, toPercent, units));
    }

    return [h("div", { class: "days", role: "radiogroup", "aria-label": "Day" }, days.map(column)), details];
  }

  const view = asyncView({ signal, refreshMs: 10 * MINUTE, load, render });
  const element = card("Coming days", view);
  forecastStatus.onChange(view.reload);
  return element;
}

function daySummary(day, toPercent, units) {
  const { date, high, low, precipitation, condition, sunrise, sunset } = day;
  const rangeBar = h("span", { hidden: high === null || low === null });
  rangeBar.style.top = `${100 - toPercent(high)}%`;
  rangeBar.style.bottom = `${toPercent(low)}%`;
  const forScreenReaders = (text) => h("span", { class: "visually-hidden" }, text);
  const isPolarNight = !sunrise && !sunset && !day.isPolarDay;
  return [
    h("strong", {}, day.isToday ? "Today" : formatTime(date, "UTC", { weekday: "short" })),
    h("small", {}, formatTime(date, "UTC", { day: "numeric", month: "short" })),
    conditionIcon({ condition, isDay: !isPolarNight }),
    condition && forScreenReaders(formatEnum(condition)),
    h("span", {}, forScreenReaders("High "), formatDegrees(high)),
    h("span", { class: "range" }, rangeBar),
    h("span", { class: "muted" }, forScreenReaders("Low "), formatDegrees(low)),
    h("small", { class: "rain" }, precipitation > 0 && formatMeasurement(precipitation, units.rain)),
  ];
}

function dayDetails(day, { timeZone }, units) {
  const date = formatTime(day.date, "UTC", { weekday: "long", day: "numeric", month: "long" });
  const chance = day.precipitationProbability;
  return [
    h(
      "div",
      {},
      h("h3", {}, date, day.condition && ` · ${formatEnum(day.condition)}`),
      h("p", { class: "muted" }, daylightText(day, timeZone, day.isPolarDay)),
    ),
    statList([
      ["Precipitation", formatMeasurement(day.precipitation, units.rain)],
      chance !== null && ["Chance", formatMeasurement(chance, PERCENT)],
      day.snowfall > 0 && ["Snow", formatMeasurement(day.snowfall, units.snow)],
      ["Max wind", formatMeasurement(day.windSpeed, units.speed)],
      ["Max gust", formatMeasurement(day.windGust, units.speed)],
      ["Max UV", formatMeasurement(day.uvIndex, UV_INDEX)],
    ]),
  ];
}
