// The lists of what the map shows. They make all of it available to the keyboard and to screen readers.

import { containsPoint, polygonOverlaps } from "../map/projection.js";
import { alertRank } from "../map/scene.js";
import { viewState } from "../store/resources.js";
import { choice, choose } from "../store/state.js";
import { selectMenu } from "../ui/controls.js";
import { h, memoize } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { formatEnum } from "../ui/labels.js";
import { badge, locationHref, stationHref } from "../ui/layout.js";
import { emptyMessage } from "../ui/states.js";
import { timeAgo } from "../ui/time.js";
import { formatMeasurement, formatNumber } from "../ui/units.js";
import { alertHeading, alertTimesAndSource, alertTone } from "./alerts.js";

const MARKERS_PER_PAGE = 20;
const AREAS_PER_PAGE = 10;
const MAX_FILTER_LENGTH = 200;

const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;
const byValue = (sign) => (a, b) => (a.value === null) - (b.value === null) || sign * (a.value - b.value);
const ORDERS = {
  name: ["Alerts first", (a, b) => alertRank(b) - alertRank(a) || compareNames(a.name, b.name)],
  highest: ["Highest first", byValue(-1)],
  lowest: ["Lowest first", byValue(1)],
};

const sorted = memoize((markers, order) => markers.toSorted(ORDERS[order][1]));
const markersIn = memoize((markers, box) => markers.filter((marker) => containsPoint(box, marker)));
const matching = memoize((markers, filter) => {
  const text = searchable(filter.trim());
  return text ? markers.filter(({ name, id }) => searchable(`${name} ${id}`).includes(text)) : markers;
});
const areasIn = memoize((areas, box) =>
  areas.filter(({ polygons }) => polygons.some((polygon) => polygonOverlaps(polygon, box))),
);

function searchable(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

/** Lists the markers in the projected `box`. `onShow` is called with one that the user wants to see. */
export function markerList({ markers, unit }, box, onShow) {
  const order = choice("map order", "name");
  const search = viewState("map filter", { text: "" });
  const found = markersIn(matching(sorted(markers, order), search.text), box);
  const controls = h(
    "div",
    { class: "row map-filter" },
    h("input", {
      type: "search",
      "aria-label": "Filter by name",
      placeholder: "Filter by name",
      maxlength: MAX_FILTER_LENGTH,
      value: search.text,
      oninput: ({ target }) => search.set({ text: target.value }),
    }),
    selectMenu({
      "aria-label": "Order",
      options: Object.entries(ORDERS).map(([value, [label]]) => [value, label]),
      selected: order,
      onChange: (value) => choose("map order", value),
    }),
  );
  const rows = (page) =>
    h(
      "ul",
      { class: "map-rows" },
      page.map((marker) => markerRow(marker, unit, onShow)),
    );
  const startsOver = JSON.stringify([box, order, search.text]);
  return [
    controls,
    found.length > 0
      ? paged("stations and places", found, MARKERS_PER_PAGE, startsOver, rows)
      : emptyMessage(
          search.text.trim() ? "Nothing in view has that name." : "No station or place is in view.",
        ),
  ];
}

/** Lists the warning areas in the projected `box`. */
export function areaList(areas, box, onShow) {
  const found = areasIn(areas, box);
  const items = (page) =>
    h(
      "div",
      { class: "map-areas" },
      page.map((area) => areaItem(area, onShow)),
    );
  return [
    found.length > 0
      ? paged("warnings", found, AREAS_PER_PAGE, JSON.stringify(box), items)
      : emptyMessage("No warning area is in view."),
    h(
      "p",
      { class: "more" },
      h("small", {}, "Some warnings have no outline. They show only as a ring around a station or place."),
    ),
  ];
}

/** Shows one page of the items, and returns to the first whenever `startsOver` changes. */
function paged(noun, items, pageSize, startsOver, view) {
  const position = viewState(`map ${noun} ${startsOver}`, { page: 0 });
  const lastPage = Math.ceil(items.length / pageSize) - 1;
  const page = Math.min(position.page, lastPage);
  const shown = items.slice(page * pageSize, (page + 1) * pageSize);
  // A disabled button would lose the focus.
  const button = (label, target) => {
    const exists = target >= 0 && target <= lastPage;
    const onclick = () => exists && position.set({ page: target });
    return h(
      "button",
      { type: "button", "aria-label": `${label} ${noun}`, "aria-disabled": !exists && "true", onclick },
      label,
    );
  };
  const range = [page * pageSize + 1, page * pageSize + shown.length].map((n) => formatNumber(n)).join("–");
  const pager = h(
    "div",
    { class: "space-between more map-pager" },
    h("span", { class: "muted", role: "status" }, `${range} of ${formatNumber(items.length)}`),
    h("div", { class: "row" }, button("Previous", page - 1), button("Next", page + 1)),
  );
  return [view(shown), lastPage > 0 && pager];
}

export function markerRow(marker, unit, onShow) {
  const { id, stationCode, locationId, name, value, time, modelled, colour, alertSeverity } = marker;
  const link = stationCode ? stationHref({ code: stationCode }) : locationHref({ id: locationId });
  const age =
    time && (value === null ? `last value ${timeAgo(time)}` : modelled ? "estimate" : timeAgo(time));
  const alert = alertSeverity && `${marker.alertTitle} (${formatEnum(alertSeverity).toLowerCase()})`;
  return h(
    "li",
    { key: id },
    h("span", {
      class: `map-symbol ${stationCode ? "station" : "place"} ${colour ? "" : "hollow"}`,
      style: { "--fill": colour?.fill },
    }),
    h(
      "div",
      {},
      h("a", { href: link }, h("bdi", {}, name)),
      h("small", {}, [stationCode ? "Station" : "Place", age].filter(Boolean).join(" · ")),
      alert && badge(alert, alertTone({ severity: alertSeverity })),
    ),
    value === null ? h("small", {}, "No current value") : h("strong", {}, formatMeasurement(value, unit)),
    onShow && showButton(name, () => onShow(marker)),
  );
}

export function areaItem(area, onShow) {
  const { id, event, headline, areaDescription } = area;
  return h(
    "article",
    { key: id, class: `alert ${alertTone(area)}` },
    icon("warning"),
    h(
      "div",
      {},
      alertHeading(area, false),
      h("p", {}, headline),
      areaDescription && h("p", { class: "muted" }, areaDescription),
      alertTimesAndSource(area),
    ),
    onShow && showButton(event, () => onShow(area)),
  );
}

function showButton(name, onclick) {
  const label = `Show ${name} on the map`;
  return h(
    "button",
    { type: "button", class: "plain", "aria-label": label, title: label, onclick },
    icon("locate"),
  );
}
