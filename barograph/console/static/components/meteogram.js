// The meteogram: a chart of the last 24 observed hours and the next 48 forecast hours, on one time axis.

import { fetchLocation } from "../api/locations.js";
import { chart } from "../charts/chart.js";
import { area, bars, line, toPoints } from "../charts/marks.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { DAY, HOUR, MINUTE, recentRange, WEEKDAY_TIME_FORMAT } from "../ui/time.js";

const POINT_FIELDS = "time temperature pressure windSpeed windGust precipitation periodStart periodEnd";
const FIELDS = `series(from: $from, to: $to, units: $units) { ${POINT_FIELDS} }
  hourly(hours: 48, units: $units) { ${POINT_FIELDS} }`;

export function meteogram(location, { units, signal }) {
  const variables = () => ({ ...recentRange(DAY), units: units.name });
  return asyncView({
    signal,
    refreshMs: MINUTE,
    load: () => fetchLocation("Meteogram", location.id, FIELDS, { variables: variables(), signal }),
    render({ series: observed, hourly }, renderSignal) {
      const lastObserved = observed.length > 0 ? Date.parse(observed.at(-1).time) : -Infinity;
      const forecast = hourly.filter(({ time }) => Date.parse(time) > lastObserved);
      if (observed.length + forecast.length === 0)
        return emptyMessage("There are no recent hours and no forecast here.");
      const now = Date.now();
      const times = [...observed, ...forecast].map(({ time }) => Date.parse(time));
      const label = `Observed and forecast hours in ${location.name}`;
      return chart({ label, timeStyle: WEEKDAY_TIME_FORMAT, signal: renderSignal }).draw({
        from: Math.min(times[0], now - HOUR),
        to: Math.max(times.at(-1), now) + HOUR,
        now,
        zone: location.timeZone,
        panels: buildPanels(observed, forecast, units),
      });
    },
  });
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
      series: seriesPair("Temperature", "temperature", area, "warm"),
    },
    {
      title: "Precipitation",
      unit: units.rain,
      height: 52,
      fromZero: true,
      series: seriesPair("Precipitation", "precipitation", bars, "rain"),
    },
    { title: "Wind", unit: units.speed, height: 60, fromZero: true, series: wind },
    {
      title: "Pressure",
      unit: units.pressure,
      height: 60,
      series: seriesPair("Pressure", "pressure", line, "pressure"),
    },
  ];
}

/**
 * Returns the period that a point's precipitation covers. Some providers report the period before the point's
 * time, and others the period after it.
 */
function precipitationPeriod({ time, periodStart, periodEnd }) {
  const start = Date.parse(periodStart ?? time);
  return { start, end: periodEnd ? Date.parse(periodEnd) : start + HOUR };
}
