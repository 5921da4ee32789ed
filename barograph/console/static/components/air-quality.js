// The air quality card. It is left out while the server has no air quality for the location.

import { locationQuery } from "../store/weather.js";
import { h } from "../ui/dom.js";
import { badge, card, statList } from "../ui/layout.js";
import { whenLoaded } from "../ui/states.js";
import { MINUTE, SECOND } from "../ui/time.js";
import { formatMeasurement } from "../ui/units.js";

const FIELDS = "airQuality { pm25 pm10 ozone usAqi europeanAqi }";
const CONCENTRATION = { symbol: "µg/m³", digits: 0 };
// The provider may answer after the first query has given up, so an empty answer is retried after
// these pauses.
const RETRY_PAUSES = [3 * SECOND, 10 * SECOND, MINUTE];
// Each category of an index is [its highest value, its name, the CSS class that colours it].
const US_CATEGORIES = [
  [50, "Good", "good"],
  [100, "Moderate", "moderate"],
  [150, "Unhealthy for sensitive groups", "moderate"],
  [200, "Unhealthy", "severe"],
  [300, "Very unhealthy", "severe"],
  [Infinity, "Hazardous", "severe"],
];
const EUROPEAN_CATEGORIES = [
  [20, "Good", "good"],
  [40, "Fair", "good"],
  [60, "Moderate", "moderate"],
  [80, "Poor", "severe"],
  [100, "Very poor", "severe"],
  [Infinity, "Extremely poor", "severe"],
];

export function airQuality(location) {
  const refreshMs = ({ airQuality }, results) => (!airQuality && RETRY_PAUSES[results - 1]) || 10 * MINUTE;
  return locationQuery("AirQuality", location, FIELDS, { refreshMs });
}

export function airQualityCard(location) {
  const result = airQuality(location);
  const view = ({ airQuality }) => content(airQuality);
  return result.data?.airQuality && card("Air quality", whenLoaded(result, view), badge("Modelled"));
}

function content({ pm25, pm10, ozone, usAqi, europeanAqi }) {
  return h(
    "div",
    { class: "air" },
    statList([
      usAqi !== null && ["US index", indexValue(usAqi, US_CATEGORIES)],
      europeanAqi !== null && ["European index", indexValue(europeanAqi, EUROPEAN_CATEGORIES)],
    ]),
    statList([
      ["PM2.5", formatMeasurement(pm25, CONCENTRATION)],
      ["PM10", formatMeasurement(pm10, CONCENTRATION)],
      ["Ozone", formatMeasurement(ozone, CONCENTRATION)],
    ]),
  );
}

function indexValue(index, categories) {
  const [, name, tone] = categories.find(([highest]) => index <= highest);
  return [index, " ", badge(name, tone)];
}
