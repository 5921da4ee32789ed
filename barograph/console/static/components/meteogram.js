// The meteogram: a chart of the last 24 observed hours and the next 48 forecast hours, on one time axis.

import { chart } from "../charts/chart.js";
import { area, bars, line, toPoints } from "../charts/marks.js";
import { forecastQuery, forecastStatus } from "../store/weather.js";
import { h, memoize } from "../ui/dom.js";
import { card } from "../ui/layout.js";
import { loadingIndicator, whenLoaded } from "../ui/states.js";
import { DAY, HOUR, recentRange, WEEKDAY_TIME_FORMAT } from "../ui/time.js";
import { currentUnits, PERCENT } from "../ui/units.js";

const POINT_FIELDS = `time temperature feelsLike pressure windSpeed windGust cloudCover precipitation snowfall
  periodStart periodEnd isDay modelled`;
const FIELDS = `series(from: $from, to: $to) { ${POINT_FIELDS} }
  hourly(hours: 48) { ${POINT_FIELDS} }`;

export function meteogramCard(location) {
  const result = forecastQuery("Meteogram", location, FIELDS, { variables: () => recentRange(DAY) });
  const isEmpty = result.data?.series.length === 0 && result.data.hourly.length === 0;
  // The rest of the page says why there is no weather, so an empty card would add nothing.
  if (isEmpty && forecastStatus(location).status !== "PENDING") return null;
  const view = (data) => (isEmpty ? loadingIndicator() : meteogram(data, location, currentUnits()));
  return card("Observed and forecast hours", whenLoaded(result, view));
}

const meteogram = memoize(({ series: observed, hourly }, location, units) => {
  const lastObserved = observed.length > 0 ? Date.parse(observed.at(-1).time) : -Infinity;
  const forecast = hourly.filter(({ time }) => Date.parse(time) > lastObserved);
  const hours = [...observed, ...forecast];
  const now = Date.now();
  const figure = chart({
    label: `Observed and forecast hours in ${location.name}`,
    timeStyle: WEEKDAY_TIME_FORMAT,
    // The first hour's precipitation may be for the period before it.
    from: Math.min(Date.parse(hours[0].periodStart ?? hours[0].time), now - HOUR),
    to: Math.max(Date.parse(hours.at(-1).time), now) + HOUR,
    now,
    nights: nightsAmong(hours),
    zone: location.timeZone,
    panels: buildPanels(observed, forecast, units),
  });
  const notes = [
    forecast.length > 0 && "Dashed lines are the forecast.",
    hours.some(({ isDay }) => isDay === false) && "Nights are shaded.",
    observed.some(({ modelled }) => modelled) && "Some past hours are modelled, not measured.",
  ];
  return [figure, h("small", { class: "chart-note" }, notes.filter(Boolean).join(" "))];
});

/** Returns the runs of dark hours. Each hour stands for the 30 minutes on either side of its time. */
function nightsAmong(hours) {
  const nights = [];
  hours.forEach(({ time, isDay }, index) => {
    if (isDay !== false) return;
    const [start, end] = [Date.parse(time) - HOUR / 2, Date.parse(time) + HOUR / 2];
    if (hours[index - 1]?.isDay === false && start - nights.at(-1).end < 6 * HOUR) nights.at(-1).end = end;
    else nights.push({ start, end });
  });
  return nights;
}

function buildPanels(observed, forecast, units) {
  /**
   * Returns two series for one field: the observed hours and the forecast hours. `mark` is the function that
   * draws them, `tone` is the CSS class that colours them, and a line breaks at any gap over `maxGap`.
   */
  function seriesPair(name, field, mark, tone) {
    const [past, future] = [observed, forecast].map((hours) => toPoints(hours, field, precipitationPeriod));
    // Start the forecast line at the last observed point. That point is marked as a connector, so that the
    // legend does not list it as a forecast value.
    const connector =
      mark !== bars && future.length > 0
        ? past.slice(-1).map((last) => ({ ...last, isConnector: true }))
        : [];
    return [
      { name, mark, tone, points: past, maxGap: 3 * HOUR },
      {
        name: `${name}, forecast`,
        mark,
        tone: `${tone} forecast`,
        points: [...connector, ...future],
        maxGap: 6 * HOUR,
      },
    ];
  }
  const wind = [
    ...seriesPair("Gusts", "windGust", line, "gust"),
    ...seriesPair("Wind", "windSpeed", area, "wind"),
  ];
  return [
    {
      title: "Temperature",
      unit: units.temperature,
      height: 116,
      series: [
        // The two are often equal, so the temperature is drawn last, on top.
        ...seriesPair("Feels like", "feelsLike", line, "feels-like"),
        ...seriesPair("Temperature", "temperature", area, "warm"),
      ],
    },
    {
      title: "Precipitation",
      unit: units.rain,
      height: 52,
      fromZero: true,
      series: seriesPair("Precipitation", "precipitation", bars, "rain"),
    },
    [...observed, ...forecast].some(({ snowfall }) => snowfall > 0) && {
      title: "Snow",
      unit: units.snow,
      height: 40,
      fromZero: true,
      series: seriesPair("Snow", "snowfall", bars, "rain"),
    },
    {
      title: "Cloud cover",
      unit: PERCENT,
      height: 40,
      fromZero: true,
      series: seriesPair("Cloud cover", "cloudCover", area, "cloud-cover"),
    },
    { title: "Wind", unit: units.speed, height: 60, fromZero: true, series: wind },
    {
      title: "Pressure",
      unit: units.pressure,
      height: 60,
      series: seriesPair("Pressure", "pressure", line, "pressure"),
    },
  ].filter(Boolean);
}

/**
 * Returns the period that a point's precipitation covers. Some providers report the period before the point's
 * time, and others the period after it.
 */
function precipitationPeriod({ time, periodStart, periodEnd }) {
  const start = Date.parse(periodStart ?? time);
  return { start, end: periodEnd ? Date.parse(periodEnd) : start + HOUR };
}
