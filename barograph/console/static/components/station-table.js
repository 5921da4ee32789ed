// A paginated table of weather stations, for operators. Each row shows the reporting interval that the server
// asks of the station, and its battery voltage over the last week.

import { toPoints } from "../charts/marks.js";
import { sparkline } from "../charts/sparkline.js";
import { query } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { h } from "../ui/dom.js";
import { badge, locationLink, stationHref, table } from "../ui/layout.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { DAY, recentRange, SECOND, timeAgo } from "../ui/time.js";
import { formatMeasurement } from "../ui/units.js";
import { newKeyButton } from "./station-keys.js";

const STATIONS_QUERY = `query Stations($after: String, $from: DateTime!, $to: DateTime!) {
  stations(first: 20, after: $after) {
    nodes {
      code name reportEvery lastSeenAt batteryVoltage revoked location { id name }
      series(from: $from, to: $to) { time batteryVoltage }
    }
    pageInfo { hasNextPage endCursor }
  }
}`;
const VOLTS = { symbol: "V", digits: 2 };
const HEADINGS = ["Station", "Place", "Last seen", "Interval", "Battery", "Battery, 7 days", "Key"];

/** `onNewKey` is called after the operator has replaced a station's key. */
export function stationTable(onNewKey) {
  // The end cursors of all pages before the current one, kept so that "Previous" can go back.
  const { cursors, set } = viewState("station pages", { cursors: [] });
  const result = query(
    STATIONS_QUERY,
    { after: cursors.at(-1) },
    {
      currentVariables: () => recentRange(7 * DAY),
      // `partial` keeps the table when one subgraph fails, and leaves that subgraph's fields null.
      partial: true,
      refreshMs: 10 * SECOND,
      topic: "stations",
    },
  );
  const pageButton = (label, newCursors) =>
    h("button", { onclick: () => set({ cursors: newCursors }) }, label);
  return whenLoaded(result, ({ stations: { nodes, pageInfo } }) => {
    if (nodes.length === 0) return emptyMessage("There is no station yet.");
    const timeRange = recentRange(7 * DAY);
    return [
      table(
        HEADINGS,
        nodes.map((station) => [...stationCells(station, timeRange), newKeyButton(station, onNewKey)]),
      ),
      h(
        "div",
        { class: "row more" },
        cursors.length > 0 && pageButton("Previous", cursors.slice(0, -1)),
        pageInfo.hasNextPage && pageButton("Next", [...cursors, pageInfo.endCursor]),
      ),
    ];
  });
}

function stationCells(station, timeRange) {
  const points = toPoints(station.series ?? [], "batteryVoltage");
  const volts = points.map(({ value }) => value);
  const lowest = formatMeasurement(Math.min(...volts), VOLTS);
  const highest = formatMeasurement(Math.max(...volts), VOLTS);
  const label = `From ${lowest} to ${highest}`;
  const interval = `${station.reportEvery} s`;
  return [
    [
      h("strong", {}, h("a", { href: stationHref(station) }, station.code)),
      " ",
      station.revoked && badge("Revoked", "severe"),
      h("small", {}, station.name),
    ],
    station.location ? locationLink(station.location) : "–",
    station.lastSeenAt ? timeAgo(station.lastSeenAt) : "Never",
    // The usual interval is 60 s. A shorter one, as in a storm, is coloured like a moderate alert.
    station.reportEvery < 60 ? badge(interval, "moderate") : interval,
    formatMeasurement(station.batteryVoltage, VOLTS),
    // `tone` only selects a colour, here the one that wind charts use.
    sparkline(points, { ...timeRange, minRange: 1, tone: "wind", label }) ?? "–",
  ];
}
