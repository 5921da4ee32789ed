// The History card: a chart of any measurement of a location or a station, over any period. The URL holds the
// choices: `sensor`, `step`, and either `period` or `from` and `to`.

import { historyChart } from "../charts/history-chart.js";
import { firstPointTime, hasPoints, historyQuery, liveSensors } from "../store/history.js";
import { href, route, setParameters } from "../store/route.js";
import { state } from "../store/state.js";
import { locationQuery, todaysWeather } from "../store/weather.js";
import { selectMenu } from "../ui/controls.js";
import { h, memoize } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { compareLabels, isStationCode } from "../ui/labels.js";
import { card, stationHref } from "../ui/layout.js";
import {
  inWholeSteps,
  isWholeDays,
  lengthOf,
  periodFrom,
  periodLabel,
  periodParameters,
  periodUpTo,
  PRESETS,
  readSelection,
  STEPS,
  stepsFor,
} from "../ui/periods.js";
import { errorView, whenLoaded } from "../ui/states.js";
import { DAY, localDate, MINUTE, zoneLabel } from "../ui/time.js";
import { currentUnits, formatMeasurement } from "../ui/units.js";
import { historySummary } from "./history-summary.js";
import { backfillHelp } from "./missing-weather.js";
import { periodNavigation, presetControl, showPeriod } from "./period-picker.js";

// The chart shows these while no sensor is chosen.
const OVERVIEW = { label: "Temperature and precipitation", names: ["temperature", "precipitation"] };
const SENSOR_NAME_FIELDS = "stations { sensors { name label } }";
const FIRST_ARCHIVE_DATE = "1940-01-01";
const LONGER_STEP_CAUSES = {
  tooMany: "the period has too many readings to load",
  deleted: "finer data from the start of the period is no longer kept",
};

/** `height` is that of the chart's first panel. `hasOwnPage` adds a link to the location's history page. */
export function historyCard(subject, { height = 150, hasOwnPage = false } = {}) {
  const zone = subject.location.timeZone;
  const { sensor, step, ...parameters } = Object.fromEntries(route().parameters);
  const { problem, preset, period: fixed } = readSelection(parameters, zone, "month");
  const names = sensor ? [sensor] : OVERVIEW.names;
  const selection = { names, preset, period: fixed, step: step?.toUpperCase() };
  const result = problem ? {} : historyQuery("History", subject, selection);
  const { length } = PRESETS[preset] ?? {};
  const period = fixed ?? (length ? periodUpTo(Date.now(), length, zone) : result.data?.period);
  const { buttons, form } = periodNavigation(preset, period, zone);
  const view = (history) => [
    hasPoints(history) ? chartView(history, subject, height) : emptyView(history, subject),
    !sensor && backfillOffer(history, subject),
  ];
  const menus = h("div", { class: "history-menus" }, sensorMenu(subject, sensor), stepMenu(period, step));
  const content = h(
    "div",
    { class: "history", style: { "--chart-height": `${height}px` } },
    h("div", { class: "space-between wrap" }, menus, buttons),
    form,
    problem ? errorView({ message: problem }, null, "This address is not valid.") : whenLoaded(result, view),
    footer(subject, result.data, hasOwnPage),
  );
  return card("History", content, presetControl(preset, period, zone));
}

function sensorMenu(subject, selected = "") {
  const measurements = [...state.setup.commonMeasurements, ...sensorsOf(subject)];
  const labels = new Map(measurements.map(({ name, label }) => [name, label]));
  if (selected && !labels.has(selected)) labels.set(selected, selected);
  return selectMenu({
    "aria-label": "Measurement",
    options: [["", OVERVIEW.label], ...[...labels].sort(([, a], [, b]) => compareLabels(a, b))],
    selected,
    onChange: (name) => setParameters({ sensor: name || null }),
  });
}

/** The menu works without these, so it does not wait for them. */
function sensorsOf(subject) {
  if (subject.type === "Station") return liveSensors(subject).data?.station?.sensors ?? [];
  const stations = locationQuery("SensorNames", subject.location, SENSOR_NAME_FIELDS).data?.stations ?? [];
  return stations.flatMap(({ sensors }) => sensors ?? []);
}

/** A step in the URL that does not suit the period is not used, so the menu then shows "Automatic". */
function stepMenu(period, selected) {
  const steps = (period ? stepsFor(period) : []).map((step) => [step.toLowerCase(), STEPS[step].label]);
  return selectMenu({
    "aria-label": "Detail",
    options: [["", "Automatic detail"], ...steps],
    selected: steps.find(([step]) => step === selected?.toLowerCase())?.[0] ?? "",
    onChange: (step) => setParameters({ step: step || null }),
  });
}

function chartView(history, { name, location: { timeZone } }, height) {
  const units = currentUnits();
  return [
    historySummary(history, timeZone, units),
    historyChart(history, name, timeZone, units, height, zoomHandler(history, timeZone)),
    notes(history, timeZone).map((note) => note && h("small", { class: "chart-note" }, note)),
  ];
}

const zoomHandler = memoize(({ step }, zone) => ({ from, to }) => {
  const minutes = { from: Math.floor(from / MINUTE) * MINUTE, to: Math.ceil(to / MINUTE) * MINUTE };
  showPeriod(inWholeSteps(minutes, step, zone), zone);
});

const notes = memoize(({ period, shown, step, longerBecause, series }, zone) => {
  const points = series.flatMap(({ points }) => points);
  const modelled = points.filter(({ modelled }) => modelled).length;
  const unit = step.toLowerCase();
  return [
    longerBecause && `This is shown by the ${unit}, because ${LONGER_STEP_CAUSES[longerBecause]}.`,
    (shown.from !== period.from || shown.to !== period.to) &&
      `The chart covers whole ${unit}s: ${periodLabel(shown, zone)}.`,
    modelled > 0 &&
      (modelled === points.length
        ? "This history is modelled: all or part of each value comes from a weather model."
        : "The paler values are modelled: all or part of each comes from a weather model."),
  ];
});

function emptyView({ period, before, after }, subject) {
  const zone = subject.location.timeZone;
  const length = lengthOf(period, zone);
  // An extent is known only to the hour, so a period of a few minutes could miss the readings.
  const wider = length.ms ? PRESETS.day.length : length;
  const jump = (label, time, toPeriod) =>
    h(
      "button",
      { type: "button", onclick: () => showPeriod(toPeriod(time, wider, zone), zone) },
      `${label} ${periodLabel(periodFrom(time, PRESETS.day.length, zone), zone)}`,
    );
  return h(
    "div",
    { class: "empty" },
    h(
      "p",
      {},
      before || after ? "There are no readings in this period." : "There are no readings of this yet.",
    ),
    !before && !after && subject.type === "Location" && nearbyStationNote(subject.location),
    h(
      "div",
      { class: "row wrap" },
      before && jump("Readings up to", before.to - 1, periodUpTo),
      after && jump("Readings from", after.from, periodFrom),
    ),
  );
}

/** A place shows the current weather of a station nearby, but not its history. */
function nearbyStationNote(location) {
  const { source, distanceKm } = todaysWeather(location).data?.current ?? {};
  if (!(distanceKm > 0 && isStationCode(source))) return null;
  return h(
    "p",
    {},
    "The current weather is from ",
    h("a", { href: stationHref({ code: source }) }, `station ${source}`),
    `, ${formatMeasurement(distanceKm, currentUnits().distance)} away, which has its own history.`,
  );
}

/** Gives the command that fills the days before the first reading. */
function backfillOffer(history, { type, location }) {
  const { shown } = history;
  const zone = location.timeZone;
  // The demo has its own data folder, which the command would not fill.
  if (type !== "Location" || state.demo || !isWholeDays(shown, zone)) return null;
  const firstReading = Math.min(firstPointTime(history), shown.to, Date.now());
  const first = [localDate(shown.from, zone), FIRST_ARCHIVE_DATE].sort().at(-1);
  if (first >= localDate(firstReading, zone)) return null;
  const last = shown.to <= Date.now() ? localDate(shown.to - 1, zone) : null;
  return h(
    "details",
    // A location that was first opened today has a day or two, which is as good as no history.
    { class: "more", open: shown.to - firstReading <= 2 * DAY },
    h("summary", {}, hasPoints(history) ? "The earlier days have no readings" : "Fill in these days"),
    h("div", { class: "help" }, backfillHelp(location, first, last)),
  );
}

function footer(subject, history, hasOwnPage) {
  const { id, timeZone } = subject.location;
  const ownPage = href("history", id, Object.fromEntries(route().parameters));
  const time = Math.min(history?.shown.to ?? Infinity, Date.now()) - 1;
  return h(
    "div",
    { class: "space-between wrap" },
    h("small", {}, `Time zone: ${zoneLabel(timeZone, time)}`),
    h(
      "div",
      { class: "row wrap" },
      hasOwnPage && h("a", { class: "button plain", href: ownPage }, icon("expand"), "Larger view"),
      history &&
        hasPoints(history) &&
        h(
          "a",
          { class: "button plain", href: downloadUrl(subject, history), download: true },
          icon("download"),
          "Download CSV",
        ),
    ),
  );
}

function downloadUrl({ type, id, code, location }, { shown, step, series }) {
  const parameters = new URLSearchParams({
    names: series.map(({ name }) => name).join(","),
    ...periodParameters(shown, location.timeZone),
    step: step.toLowerCase(),
    units: currentUnits().name.toLowerCase(),
    format: "csv",
  });
  const [collection, key] = type === "Station" ? ["stations", code] : ["locations", id];
  return `v1/${collection}/${encodeURIComponent(key)}/measurements?${parameters}`;
}
