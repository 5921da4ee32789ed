// A paginated table of weather stations, for operators. Each row shows the reporting interval that the server
// asks of the station, and its battery voltage over the last week.

import { request } from "../api/graphql.js";
import { toPoints } from "../charts/marks.js";
import { sparkline } from "../charts/sparkline.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { badge, locationLink, table } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { DAY, recentRange, SECOND, timeAgo } from "../ui/time.js";
import { formatMeasurement } from "../ui/units.js";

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
const HEADINGS = ["Station", "Place", "Last seen", "Interval", "Battery", "Battery, 7 days"];

export function stationTable({ signal }) {
  // The end cursors of all pages before the current one, kept so that "Previous" can go back.
  let cursors = [];

  function goToPage(newCursors) {
    cursors = newCursors;
    return list.reload();
  }

  const list = asyncView({
    signal,
    refreshMs: 10 * SECOND,
    async load() {
      const timeRange = recentRange(7 * DAY);
      // `partial` keeps the table when one subgraph fails, and leaves that subgraph's fields null.
      return {
        timeRange,
        ...(await request(
          STATIONS_QUERY,
          { after: cursors.at(-1), ...timeRange },
          { signal, partial: true },
        )),
      };
    },
    render({ timeRange, stations: { nodes, pageInfo } }) {
      if (nodes.length === 0)
        return emptyMessage("No station yet. Add one with ", h("code", {}, "barograph station add"), ".");
      const pageButtons = [
        cursors.length > 0 && asyncButton("Previous", () => goToPage(cursors.slice(0, -1))),
        pageInfo.hasNextPage && asyncButton("Next", () => goToPage([...cursors, pageInfo.endCursor])),
      ];
      return [
        table(
          HEADINGS,
          nodes.map((station) => stationCells(station, timeRange)),
        ),
        h("div", { class: "row more" }, pageButtons),
      ];
    },
  });
  return list;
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
      h("strong", {}, station.code),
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
