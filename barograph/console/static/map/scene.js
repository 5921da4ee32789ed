// Prepares the server's markers and warning areas for the map and for its lists, once for each new result.

import { severityRank } from "../store/alerts.js";
import { STALE_AFTER } from "../store/weather.js";
import { memoize } from "../ui/dom.js";
import { commonUnit, METRIC } from "../ui/units.js";
import { colourScale } from "./colour-scale.js";
import { boxAround, projectPolygon, projectX, projectY } from "./projection.js";

// The display of the units that are the same in every system. Others have no decimals.
const OTHER_UNITS = { "%": { minRange: 20 }, V: { digits: 1, minRange: 1 }, "W/m²": { minRange: 100 } };

/**
 * Returns the `markers`, each with an `id`, its `x` and `y`, and a `colour` if it has a current value. It
 * also returns their `unit`, and their `scale` if any has a value.
 *
 * `now` is given while the lists cannot be refreshed. Values are then dropped as they become too old.
 */
export const markerScene = memoize((stations, places, measurement, units, now) => {
  const unit = unitOf(measurement, units);
  const markers = [...stations, ...places].map((marker) => ({
    ...marker,
    id: marker.stationCode ? `station:${marker.stationCode}` : marker.locationId,
    x: projectX(marker.longitude),
    y: projectY(marker.latitude),
    value: now && now - Date.parse(marker.time) > STALE_AFTER ? null : marker.value,
    colour: null,
  }));
  const valued = markers.filter(({ value }) => value !== null);
  const values = valued.map(({ value }) => value);
  const scale = values.length > 0 ? colourScale(values, unit) : null;
  for (const marker of valued) marker.colour = scale.colourOf(marker.value);
  return { markers, unit, scale };
});

function unitOf({ name, unit: symbol }, units) {
  const common = name === "snowDepth" ? units.snow : commonUnit({ unit: symbol }, units);
  const unit = common ?? { symbol: symbol ?? "", ...OTHER_UNITS[symbol] };
  return { digits: 0, ...unit, isTemperature: symbol === METRIC.temperature.symbol };
}

/** Returns the areas, the most severe first, each with its `polygons` and the `box` around them. */
export const areaScene = memoize((areas) =>
  areas
    .map((area) => {
      const polygons = JSON.parse(area.geometry).coordinates.map(projectPolygon);
      return { ...area, polygons, box: boxAround(polygons) };
    })
    .sort((a, b) => severityRank(b) - severityRank(a)),
);

/** Returns a number that is higher for a marker with a more severe alert, and lowest without one. */
export function alertRank({ alertSeverity }) {
  return alertSeverity ? severityRank({ severity: alertSeverity }) : -1;
}
