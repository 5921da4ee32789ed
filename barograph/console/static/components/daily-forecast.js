// The daily forecast: a strip of up to 16 days, and the details of the selected one. A bar shows each day's
// temperature range relative to that of all the days.

import { linearScale } from "../charts/scales.js";
import { choice, choose } from "../store/state.js";
import { forecastQuery, forecastStatus, todaysWeather } from "../store/weather.js";
import { daylightText, isPolarDay } from "../ui/daylight.js";
import { h } from "../ui/dom.js";
import { conditionIcon } from "../ui/icons.js";
import { formatEnum } from "../ui/labels.js";
import { card, statList } from "../ui/layout.js";
import { emptyMessage, loadingIndicator, whenLoaded } from "../ui/states.js";
import { formatTime, localDate, MINUTE } from "../ui/time.js";
import { currentUnits, formatDegrees, formatMeasurement, PERCENT, UV_INDEX } from "../ui/units.js";
import { noProviderHelp } from "./missing-weather.js";

const FIELDS = `forecast(days: 16) {
    date high low precipitation precipitationProbability snowfall condition windSpeed windGust uvIndex
    sunrise sunset
  }
  hourly(hours: 1) { isDay }`;
// With these statuses, a notice higher up the page says why there is no forecast.
const EXPLAINED_STATUSES = ["NO_PROVIDER", "OVER_QUOTA", "PROVIDER_FAILING"];

export function dailyForecastCard(location) {
  const { status } = forecastStatus(location);
  const reloadOn = localDate(Date.now(), location.timeZone);
  const result = forecastQuery("Days", location, FIELDS, { refreshMs: 10 * MINUTE, reloadOn });
  const hasHelp = status === "NO_PROVIDER" && location.stations?.length > 0;
  if (result.data?.forecast.length === 0 && !hasHelp && EXPLAINED_STATUSES.includes(status)) return null;

  function view(data) {
    if (data.forecast.length > 0) return dayStrip(data, location, currentUnits());
    if (hasHelp) return h("div", { class: "help" }, noProviderHelp());
    return status === "PENDING" ? loadingIndicator() : emptyMessage("There is no forecast for this place.");
  }

  return card("Coming days", whenLoaded(result, view));
}

function dayStrip({ forecast, hourly }, location, units) {
  // The forecast for today may omit the hours that have passed, so today's extremes come from the field
  // `today`, which covers the whole day.
  const today = todaysWeather(location).data?.today;
  const days = forecast.map((day, index) => ({
    ...day,
    ...(day.date === today?.date && today),
    isToday: day.date === localDate(Date.now(), location.timeZone),
    isPolarDay: isPolarDay(forecast, index, hourly[0]?.isDay),
  }));
  const values = days.flatMap(({ high, low }) => [high, low]).filter((value) => value !== null);
  const toPercent = linearScale([Math.min(...values), Math.max(...values)], [0, 100]);
  const choiceName = `day in ${location.id}`;
  const selected = days.find(({ date }) => date === choice(choiceName)) ?? days[0];

  function column(day) {
    const onchange = () => choose(choiceName, day.date);
    const radio = h("input", { type: "radio", name: "day", checked: day === selected, onchange });
    return h("label", { key: day.date }, radio, daySummary(day, toPercent, units));
  }

  return [
    h("div", { class: "days", role: "radiogroup", "aria-label": "Day" }, days.map(column)),
    h("div", { class: "day-details", "aria-live": "polite" }, dayDetails(selected, location, units)),
  ];
}

function daySummary(day, toPercent, units) {
  const { date, high, low, precipitation, condition, sunrise, sunset } = day;
  const style = { top: `${100 - toPercent(high)}%`, bottom: `${toPercent(low)}%` };
  const rangeBar = high !== null && low !== null && h("span", { style });
  const forScreenReaders = (text) => h("span", { class: "visually-hidden" }, text);
  const isPolarNight = !sunrise && !sunset && !day.isPolarDay;
  return [
    h("strong", {}, day.isToday ? "Today" : formatTime(date, "UTC", { weekday: "short" })),
    h("small", {}, formatTime(date, "UTC", { day: "numeric", month: "short" })),
    conditionIcon({ condition, isDay: !isPolarNight }),
    condition && forScreenReaders(formatEnum(condition)),
    h("span", {}, forScreenReaders("High "), formatDegrees(high, units)),
    h("span", { class: "range" }, rangeBar),
    h("span", { class: "muted" }, forScreenReaders("Low "), formatDegrees(low, units)),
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
