// The seven-day forecast. A bar shows each day's temperature range relative to that of the whole week.

import { fetchLocation } from "../api/locations.js";
import { linearScale } from "../charts/scales.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { formatEnum } from "../ui/labels.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { formatTime, localDate, MINUTE } from "../ui/time.js";
import { formatDegrees, formatMeasurement } from "../ui/units.js";

// The forecast for today omits the hours that have passed, so today's high and low come from the field
// `today`, which covers the whole day.
const FIELDS = `forecast(days: 7, units: $units) { date high low precipitation condition }
  today(units: $units) { high low }`;

export function dailyForecast(location, { units, signal }) {
  return asyncView({
    signal,
    refreshMs: 10 * MINUTE,
    load: () => fetchLocation("Days", location.id, FIELDS, { variables: { units: units.name }, signal }),
    render({ forecast, today }) {
      if (forecast.length === 0) return emptyMessage("No provider forecasts this place.");
      const date = localDate(Date.now(), location.timeZone);
      const days = forecast.map((day) => (day.date === date ? { ...day, ...today, name: "Today" } : day));
      const values = days.flatMap(({ high, low }) => [high, low]).filter((value) => value !== null);
      const toPercent = linearScale([Math.min(...values), Math.max(...values)], [0, 100]);
      return h(
        "ol",
        { class: "days" },
        days.map((day) => dayRow(day, toPercent, units)),
      );
    },
  });
}

function dayRow({ name, date, high, low, precipitation, condition }, toPercent, units) {
  const rangeBar = h("span", { hidden: high === null || low === null });
  rangeBar.style.left = `${toPercent(low)}%`;
  rangeBar.style.right = `${100 - toPercent(high)}%`;
  const conditionLabel = condition && formatEnum(condition);
  return h(
    "li",
    {},
    h("strong", {}, name ?? formatTime(date, "UTC", { weekday: "short" })),
    h(
      "span",
      { title: conditionLabel },
      icon(condition),
      h("span", { class: "visually-hidden" }, conditionLabel),
    ),
    h("small", { class: "rain" }, precipitation > 0 && formatMeasurement(precipitation, units.rain)),
    h("span", { class: "muted" }, formatDegrees(low)),
    h("span", { class: "range" }, rangeBar),
    h("span", {}, formatDegrees(high)),
  );
}
