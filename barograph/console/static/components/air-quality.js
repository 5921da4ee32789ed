// The air quality card. It stays hidden while the server has no air quality for the location.

import { fetchLocation } from "../api/locations.js";
import { h } from "../ui/dom.js";
import { badge, card, statList } from "../ui/layout.js";
import { asyncView } from "../ui/states.js";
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

/** `onShown` is called when the card appears. */
export function airQualityCard(location, { signal }, onShown) {
  const pauses = [...RETRY_PAUSES];
  const view = asyncView({
    signal,
    refreshMs: () => (element.hidden && pauses.shift()) || 10 * MINUTE,
    load: () => fetchLocation("AirQuality", location.id, FIELDS, { signal }),
    render({ airQuality }) {
      if (element.hidden && airQuality) onShown();
      element.hidden = !airQuality;
      return airQuality && content(airQuality);
    },
  });
  const element = card("Air quality", view, badge("Modelled"));
  element.hidden = true;
  return element;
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
