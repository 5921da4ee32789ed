// A place's newest reading, kept up to date.

import { followConditions, hasValues, placeById, READING } from "../api/places.js";
import { fill, h } from "../ui/dom.js";
import { skyIcon } from "../ui/icons.js";
import { badge } from "../ui/layout.js";
import { empty, loaded } from "../ui/states.js";
import { ago, every, HOUR, MINUTE, SECOND } from "../ui/time.js";
import { degrees, measure, number } from "../ui/units.js";
import { compassPoint, inWords } from "../ui/words.js";

const FIELDS = `current(units: $units) { ${READING} } today(units: $units) { high low }`;
const STALE_AFTER = 2 * HOUR;
// The day's high and low are recomputed a little after the current conditions.
const RECOMPUTED_WITHIN = 5 * SECOND;
const FIGURES = ["Feels like", "Dew point", "Pressure", "Wind", "Gusts", "Humidity", "UV index"];

export function currentConditions(place, { units, signal }) {
  const conditions = loaded({
    signal,
    everyMs: 10 * MINUTE,
    read: () => placeById("Current", place.id, FIELDS, { variables: { units: units.name }, signal }),
    render({ current, today }, shown) {
      const element = h("div", { class: "current" });
      const show = () =>
        fill(element, current && hasValues(current) ? content(current, today, place, units) : nothingYet());
      let previous = null;
      every(MINUTE, shown, show);
      followConditions(place.id, { units, signal: shown }, (reading) => {
        if (previous && mayFollowDeletion(reading, previous))
          setTimeout(() => shown.aborted || conditions.reload(), RECOMPUTED_WITHIN);
        current = previous = reading;
        show();
      });
      return element;
    },
  });
  return conditions;
}

function mayFollowDeletion(reading, previous) {
  return Date.parse(reading.time) < Date.parse(previous.time) || (hasValues(previous) && !hasValues(reading));
}

export function isStale({ time }) {
  return Date.now() - Date.parse(time) > STALE_AFTER;
}

function nothingYet() {
  return empty("No weather has been reported here. A station nearby, or a provider, would fill this in.");
}

function content(reading, today, place, units) {
  const temperature = reading.temperature === null ? "–" : number(reading.temperature);
  const optional = [
    reading.rainRate !== null && "Rain rate",
    reading.solarRadiation !== null && "Solar radiation",
  ];
  const summary = h(
    "div",
    {},
    reading.condition && h("p", { class: "sky" }, inWords(reading.condition)),
    today?.high != null && h("p", {}, `High ${degrees(today.high)} · Low ${degrees(today.low)}`),
    h(
      "small",
      {},
      `${reading.source}, ${ago(reading.time)} `,
      isStale(reading) && badge("Out of date", "moderate"),
    ),
  );
  return [
    h(
      "div",
      { class: "headline" },
      reading.condition && skyIcon(reading, place.coordinates),
      h("p", { class: "degrees" }, temperature, h("span", {}, units.temperature.symbol)),
      summary,
    ),
    figures(reading, units, [...FIGURES, ...optional.filter(Boolean)]),
  ];
}

export function figures(reading, units, names) {
  const from = reading.windDirection === null ? "" : ` ${compassPoint(reading.windDirection)}`;
  const values = {
    Temperature: measure(reading.temperature, units.temperature),
    "Feels like": measure(reading.feelsLike, units.temperature),
    "Dew point": measure(reading.dewPoint, units.temperature),
    Pressure: measure(reading.pressure, units.pressure),
    Wind: measure(reading.windSpeed, units.speed) + from,
    Gusts: measure(reading.windGust, units.speed),
    Humidity: measure(reading.humidity, { symbol: "%", digits: 0 }),
    "UV index": measure(reading.uvIndex, { symbol: "", digits: 0 }),
    "Rain rate": measure(reading.rainRate, units.rainRate),
    "Solar radiation": measure(reading.solarRadiation, { symbol: "W/m²", digits: 0 }),
  };
  const figure = (name) => h("div", {}, h("dt", {}, name), h("dd", {}, values[name]));
  return h("dl", { class: "figures" }, names.map(figure));
}
