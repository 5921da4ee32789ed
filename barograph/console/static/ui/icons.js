// SVG line icons on a 24 × 24 grid. They are hidden from screen readers, so each needs text beside it that
// gives its meaning.

import { svg } from "./dom.js";

const SUN_RAYS =
  "M12 2.5v2M12 19.5v2M2.5 12h2M19.5 12h2M5.3 5.3l1.4 1.4M17.3 17.3l1.4 1.4M5.3 18.7l1.4-1.4M17.3 6.7l1.4-1.4";
const HIGH_CLOUD = ["cloud", "M7 15a4 4 0 0 1-.4-8 5.5 5.5 0 0 1 10.5 1 3.5 3.5 0 0 1 .4 7z"];
const LOW_CLOUD = ["cloud", "M9.5 20a3.4 3.4 0 0 1-.3-6.8 4.7 4.7 0 0 1 9 .8 3 3 0 0 1 .3 6z"];
const MIXED_PRECIPITATION = [HIGH_CLOUD, ["drops", "M9 18l-1 3M16 18l-1 3M12 19.5v.1"]];

// Each icon is a list of strokes, given as [CSS class, SVG path]. Upper-case names are weather conditions.
const ICONS = {
  CLEAR: [["sun", `M12 7.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9z${SUN_RAYS}`]],
  CLEAR_NIGHT: [["moon", "M19.5 14.5A8 8 0 1 1 9.5 4.5a7.2 7.2 0 0 0 10 10z"]],
  PARTLY_CLOUDY: [
    ["sun", "M6 12a3.6 3.6 0 1 1 5.8-3.7M8.3 2v1.2M1.5 9h1.2M3.4 4.2l.9.9M13.2 4.2l-.9.9"],
    LOW_CLOUD,
  ],
  PARTLY_CLOUDY_NIGHT: [["moon", "M5.5 12A4.8 4.8 0 0 1 6.5 3.3a4.3 4.3 0 0 0 5.5 5"], LOW_CLOUD],
  CLOUDY: [["cloud", "M6.5 18a4.4 4.4 0 0 1-.4-8.8 6 6 0 0 1 11.5 1.1 3.85 3.85 0 0 1 .4 7.7z"]],
  FOG: [HIGH_CLOUD, ["cloud", "M5 18h14M8 21h8"]],
  DRIZZLE: [HIGH_CLOUD, ["drops", "M8.5 18.5v.5M12 20v.5M15.5 18.5v.5"]],
  RAIN: [HIGH_CLOUD, ["drops", "M8.5 18l-1 3M12.5 18l-1 3M16.5 18l-1 3"]],
  FREEZING_RAIN: MIXED_PRECIPITATION,
  SLEET: MIXED_PRECIPITATION,
  HAIL: MIXED_PRECIPITATION,
  SNOW: [HIGH_CLOUD, ["drops", "M8 18v.1M12 18v.1M16 18v.1M10 21v.1M14 21v.1"]],
  THUNDERSTORM: [HIGH_CLOUD, ["sun", "M13 12l-3 5.5h4l-2.5 5"]],
  search: [["", "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5L20 20"]],
  star: [["solid", "M12 3.5l2.6 5.5 6 .8-4.4 4.2 1.1 6-5.3-2.9L6.7 20l1.1-6-4.4-4.2 6-.8z"]],
  bell: [["solid", "M4.5 17c1.5-1.5 2-3 2-7a5.5 5.5 0 0 1 11 0c0 4 .5 5.5 2 7zM10.5 20.5h3"]],
  heart: [
    [
      "solid",
      "M12 20C6 16 3.5 12.7 3.5 9.3A4.4 4.4 0 0 1 12 7.7a4.4 4.4 0 0 1 8.5 1.6c0 3.4-2.5 6.7-8.5 10.7z",
    ],
  ],
  locate: [
    [
      "",
      "M12 5.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM12 2v3.5M12 18.5V22M2 12h3.5M18.5 12H22M12 11a1 1 0 1 0 0 2 1 1 0 0 0 0-2z",
    ],
  ],
  clock: [["", "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17zM12 7.5V12l3 2"]],
  calendar: [["", "M4.5 6h15v14h-15zM4.5 10.5h15M8.5 3.5v4M15.5 3.5v4"]],
  earlier: [["", "M14.5 6l-6 6 6 6"]],
  later: [["", "M9.5 6l6 6-6 6"]],
  latest: [["", "M7 6l6 6-6 6M17 6v12"]],
  download: [["", "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 19.5h14"]],
  expand: [["", "M14 5h5v5M10 19H5v-5M19 5l-5.5 5.5M5 19l5.5-5.5"]],
  warning: [["", "M12 4l9 16H3zM12 10v4.5M12 17.2v.1"]],
};

export function icon(name) {
  const strokes = (ICONS[name] ?? []).map(([className, d]) => svg("path", { class: className, d }));
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, strokes);
}

/**
 * Returns the icon for a reading's weather condition, in its night variant if it has one and the sun was
 * down.
 */
export function conditionIcon({ condition, isDay }) {
  const nightName = `${condition}_NIGHT`;
  return icon(isDay === false && nightName in ICONS ? nightName : condition);
}
