// Places at a glance: each one's live temperature, its last day and its worst alert.

import { followAlertsInForce } from "../api/alerts.js";
import { followConditions, hasValues, PLACE, placesById, READING } from "../api/places.js";
import { pointsOf } from "../charts/marks.js";
import { sparkline } from "../charts/sparkline.js";
import { fill, h } from "../ui/dom.js";
import { skyIcon } from "../ui/icons.js";
import { badge, placeHref } from "../ui/layout.js";
import { loaded } from "../ui/states.js";
import { ago, CLOCK, DAY, every, formatTime, lastSpan, MINUTE, SECOND } from "../ui/time.js";
import { degrees } from "../ui/units.js";
import { inWords } from "../ui/words.js";
import { alertTitle } from "./alert-list.js";
import { isStale } from "./current.js";

const FIELDS = `${PLACE} current(units: $units) { ${READING} }
  series(from: $from, to: $to, units: $units) { time temperature }`;

/** `readIds` gives up to 100 ids. */
export function placeTiles(readIds, { units, signal }, whenNone) {
  return loaded({
    signal,
    everyMs: 10 * MINUTE,
    async read() {
      const span = lastSpan(DAY);
      const options = { variables: { ...span, units: units.name }, signal, partial: true };
      return { span, places: await placesById("Tiles", await readIds(), FIELDS, options) };
    },
    render({ span, places }, shown) {
      if (places.length === 0) return whenNone;
      const tiles = new Map(places.map((place) => [place.id, tile(place, span, { units, signal: shown })]));
      const onChange = (alerts) =>
        tiles.forEach((one, id) => one.showAlert(alerts.find(({ location }) => location?.id === id)));
      followAlertsInForce({ ids: [...tiles.keys()], signal: shown, onChange });
      return h("div", { class: "tiles" }, [...tiles.values()]);
    },
  });
}

function caption(reading) {
  if (!reading || !hasValues(reading)) return "No readings";
  return isStale(reading) ? ago(reading.time) : reading.condition && inWords(reading.condition);
}

function tile(place, span, { units, signal }) {
  const [clock, now, sky, warning] = [
    h("small", {}),
    h("span", { class: "now" }),
    h("small", {}),
    h("span", {}),
  ];
  const style = {
    ...span,
    span: units.temperature.span,
    tone: "warm",
    label: "Temperature over the last day",
  };
  const element = h(
    "a",
    { class: "tile", href: placeHref(place) },
    h("span", { class: "spread" }, h("strong", {}, place.name), clock),
    now,
    h("span", { class: "spread status" }, sky, warning),
    sparkline(pointsOf(place.series ?? [], "temperature"), style),
  );

  function showReading(reading) {
    fill(now, degrees(reading?.temperature), reading?.condition && skyIcon(reading, place.coordinates));
    fill(sky, caption(reading));
  }

  element.showAlert = (alert) => {
    fill(warning, alert && badge(alertTitle(alert), alert.severity.toLowerCase()));
    sky.hidden = Boolean(alert);
  };
  showReading(place.current);
  followConditions(place.id, { units, signal }, showReading);
  every(10 * SECOND, signal, () => fill(clock, formatTime(Date.now(), place.timeZone, CLOCK)));
  return element;
}
