// The cards that list the user's alert rules and watched areas, each with its state.

import { href } from "../store/route.js";
import {
  alertRules,
  alertsOf,
  changeRulesAndAreas,
  measurementKinds,
  watchedAreas,
} from "../store/rules-and-areas.js";
import { confirmButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { formatEnum } from "../ui/labels.js";
import { areaHref, badge, card, itemRow, locationLink, ruleHref, stationHref } from "../ui/layout.js";
import { measurementOf, ruleCondition } from "../ui/rule-wording.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { alertTone } from "./alerts.js";
import { describeCircle } from "./area-drawing.js";

const DELETE_RULE = "mutation DeleteRule($id: ID!) { deleteAlertRule(id: $id) }";
const UNWATCH_AREA = "mutation UnwatchArea($id: ID!) { unwatchArea(id: $id) }";
const STATUS_NOTES = {
  ESTIMATED: "Nothing nearby measures this, so the rule uses a weather model’s estimate.",
  NO_DATA: "It has no recent values to check, so it cannot alert you at present.",
};
const MAX_ZONES_NAMED = 3;

export function rulesCard() {
  const [rules, kinds] = [alertRules(), measurementKinds()];
  const list = () =>
    rules.data.length === 0
      ? emptyMessage(
          "Be told of frost, heat, wind, heavy rain or any other measurement, at a threshold that you choose.",
        )
      : h(
          "ul",
          { class: "items" },
          rules.data.map((rule) => ruleRow(rule, kinds.data)),
        );
  return card(
    "Rules",
    whenLoaded(kinds.data ? rules : kinds, list),
    h("a", { class: "button", href: href("rule") }, "Add a rule"),
  );
}

function ruleRow(rule, kinds) {
  const { id, name, location, stationId, stationName } = rule;
  const code = stationId?.replace(/^station:/, "");
  const where = code
    ? ["at ", h("a", { href: stationHref({ code }) }, stationName ?? code)]
    : ["in ", location ? locationLink(location) : "a place that no longer exists"];
  return itemRow(
    id,
    [h("bdi", {}, name), " ", stateBadge(rule)],
    [
      "If ",
      ruleCondition(rule, measurementOf(rule.measurement, kinds), where),
      ". ",
      STATUS_NOTES[rule.status],
    ],
    h("a", { class: "button plain", href: ruleHref(rule), "aria-label": `Edit ${name}` }, "Edit"),
    confirmButton({ label: "Delete", name, question: `Delete the rule “${name}”?` }, () =>
      changeRulesAndAreas(DELETE_RULE, { id }),
    ),
  );
}

export function areasCard() {
  const list = (areas) =>
    areas.length === 0
      ? emptyMessage(
          "Watch a county, a valley or a route. Each official warning or storm in it is one alert.",
        )
      : h("ul", { class: "items" }, areas.map(areaRow));
  return card(
    "Areas",
    whenLoaded(watchedAreas(), list),
    h("a", { class: "button", href: href("area") }, "Watch an area"),
  );
}

function areaRow(area) {
  const title = [h("a", { href: areaHref(area) }, h("bdi", {}, area.name)), " ", stateBadge(area)];
  return itemRow(area.id, title, describeArea(area), unwatchButton(area));
}

export function unwatchButton({ id, name }, { className, onDone } = {}) {
  return confirmButton(
    { label: "Unwatch", name, question: `Stop watching “${name}”? This deletes the area.`, className },
    () => changeRulesAndAreas(UNWATCH_AREA, { id }).then(onDone),
  );
}

export function describeArea({ near, zones, minSeverity }) {
  const names = (zones ?? []).map(({ code, name }) => name ?? code);
  const others = names.length > MAX_ZONES_NAMED ? ` and ${names.length - MAX_ZONES_NAMED} more` : "";
  const extent = near ? describeCircle(near) : names.slice(0, MAX_ZONES_NAMED).join(", ") + others;
  return `${extent || "An outline"} · ${formatEnum(minSeverity)} or worse`;
}

/** It says "Quiet" only while that is certain. */
function stateBadge(origin) {
  const { data: alerts, error } = alertsOf(origin);
  if (alerts?.length > 0)
    return badge(alerts.length > 1 ? `${alerts.length} in force` : "In force", alertTone(alerts[0]));
  if (error) return badge("Not known", "moderate");
  return origin.status === "NO_DATA" ? badge("No data", "moderate") : alerts && badge("Quiet");
}
