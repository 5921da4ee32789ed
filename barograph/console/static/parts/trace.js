// The barograph itself: the last minutes of pressure and wind, drawn as the readings arrive.

import { followConditions, hasValues, placeById } from "../api/places.js";
import { chart } from "../charts/chart.js";
import { area, line, pointsOf } from "../charts/marks.js";
import { h } from "../ui/dom.js";
import { empty, loaded } from "../ui/states.js";
import { CLOCK, every, lastSpan, MINUTE, SECOND } from "../ui/time.js";

const LENGTH = 5 * MINUTE;
const FIELDS = `series(from: $from, to: $to, step: RAW, units: $units) { time pressure windSpeed windGust source }`;

export function liveTrace(place, { units, signal }) {
  const variables = () => ({ ...lastSpan(LENGTH, MINUTE), units: units.name });
  return loaded({
    signal,
    read: () => placeById("Trace", place.id, FIELDS, { variables: variables(), signal }),
    render({ series: readings }, shown) {
      const label = `Pressure and wind in ${place.name}, last 5 minutes`;
      const figure = chart({ label, timeStyle: { ...CLOCK, second: "2-digit" }, signal: shown });
      const quiet = empty("No pressure or wind has been reported in the last 5 minutes.");

      function draw() {
        // A station's clock, or this one, may be wrong by a little.
        const to = Math.max(Date.now(), Date.parse(readings.at(-1)?.time ?? 0));
        readings = readings.filter(({ time }) => Date.parse(time) >= to - LENGTH - 2 * MINUTE);
        const drawn = panels(ofOneSource(readings), to - LENGTH, units);
        figure.hidden = drawn.every(({ series }) => series.every(({ points }) => points.length === 0));
        quiet.hidden = !figure.hidden;
        figure.draw({ from: to - LENGTH, to, zone: place.timeZone, panels: drawn });
      }

      every(SECOND, shown, draw);
      followConditions(place.id, { units, signal: shown }, (reading) => {
        const isOlder = ({ time }) => Date.parse(time) < Date.parse(reading.time);
        // One without values means that its source has no recent readings left.
        readings = hasValues(reading)
          ? [...readings.filter(isOlder), reading]
          : readings.filter(({ source }) => source !== reading.source);
        draw();
      });
      return h("div", {}, figure, quiet);
    },
  });
}

/** Two barometers never agree, and one line through both would look like weather. */
function ofOneSource(readings) {
  const bySource = Map.groupBy(readings, ({ source }) => source);
  return [...bySource.values()].reduce((most, own) => (own.length > most.length ? own : most), []);
}

function panels(readings, from, units) {
  const series = (name, field, mark, tone) => {
    return { name, mark, tone, gap: 2 * MINUTE, points: since(pointsOf(readings, field), from) };
  };
  const wind = [series("Gusts", "windGust", line, "gust"), series("Wind", "windSpeed", area, "wind")];
  return [
    {
      title: "Pressure",
      unit: units.pressure,
      height: 120,
      series: [series("Pressure", "pressure", area, "pressure")],
    },
    { title: "Wind", unit: units.speed, height: 76, fromZero: true, series: wind },
  ];
}

/** The last earlier point is moved up to `from`, so that the line begins at the chart's edge. */
function since(points, from) {
  const before = points.findLast(({ time }) => time < from);
  const within = points.filter(({ time }) => time >= from);
  return before && within.length > 0 ? [{ ...before, time: from, isJoint: true }, ...within] : within;
}
