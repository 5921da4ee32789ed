// The map's legend: the colour scale, and what the shapes mean.

import { h } from "../ui/dom.js";
import { formatNumber } from "../ui/units.js";

const SYMBOLS = [
  ["station", "Station"],
  ["place", "Place"],
  ["station hollow", "No value in 2 hours"],
  ["station ringed severe", "Alert"],
  ["area severe", "Warning area"],
];

export function mapLegend({ label }, { scale, unit }) {
  const symbol = ([classes, text]) => h("li", {}, h("span", { class: `map-symbol ${classes}` }), text);
  return h(
    "div",
    { class: "map-legend", role: "group", "aria-label": "Legend" },
    h("strong", {}, unit.symbol ? `${label}, ${unit.symbol}` : label),
    scale ? colourBar(scale) : h("span", { class: "muted map-scale" }, "No current values"),
    h("ul", {}, SYMBOLS.map(symbol)),
  );
}

function colourBar({ limits, digits, colours }) {
  const labels = limits.map((limit) => formatNumber(limit, digits));
  const description = `Colours change at ${labels.join(", ")}`;
  return h(
    "div",
    { class: "map-scale", role: "img", "aria-label": description },
    colours.map(({ fill }, index) =>
      h("div", { style: { "--fill": fill } }, h("span", {}, labels[index - 1])),
    ),
  );
}
