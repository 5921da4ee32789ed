// The page of a watched area, `#/area/ID`, with its outline and active alerts. Without an id, it adds one.

import { alertList } from "../components/alerts.js";
import { areaForm } from "../components/area-form.js";
import { outlineMap } from "../components/area-map.js";
import { deliveryWarning } from "../components/channels.js";
import { describeArea, unwatchButton } from "../components/rules-and-areas.js";
import { signInPrompt } from "../components/sign-in.js";
import { zoneLabel } from "../components/zone-picker.js";
import { areaScene } from "../map/scene.js";
import { warningAreas } from "../store/map.js";
import { href } from "../store/route.js";
import { alertsOf, areaOutline, watchedAreas } from "../store/rules-and-areas.js";
import { me } from "../store/state.js";
import { h } from "../ui/dom.js";
import { card, page, pageWithActions } from "../ui/layout.js";
import { emptyMessage, liveBadge, whenLoaded } from "../ui/states.js";
import { notFoundPage } from "./not-found.js";

export function areaPage(key) {
  if (!key) {
    const content = me()
      ? areaForm()
      : signInPrompt("An area and its alerts are yours alone, so you need to sign in.");
    const subtitle =
      "Get one alert for each official warning that overlaps it, and for each storm at a station in it.";
    return h("div", { key: me()?.id, class: "form-page" }, page("Watch an area", subtitle, content));
  }
  if (!me())
    return page(
      "A watched area",
      "Only its owner can see it.",
      signInPrompt("Sign in to see this area and its alerts."),
    );
  return whenLoaded(watchedAreas(), (areas) => {
    const area = areas.find(({ id }) => id === `area:${key}`);
    return area
      ? content(area)
      : notFoundPage("You are not watching such an area. It may belong to another account.");
  });
}

function content(area) {
  const alerts = alertsOf(area);
  const calmState = emptyMessage("All is calm in this area. A new alert will show here as it is raised.");
  const actions = [
    h("a", { class: "button", href: href("alerts") }, "All your alerts"),
    unwatchButton(area, { className: "", onDone: () => location.replace(href("alerts")) }),
  ];
  return pageWithActions(
    area.name,
    describeArea(area),
    actions,
    deliveryWarning(),
    card("In force", alertList(alerts, { calmState }), liveBadge(alerts.error)),
    area.zones?.length > 0 ? card("Zones", zoneList(area.zones)) : card("Outline", outlineView(area)),
  );
}

function zoneList(zones) {
  return h(
    "ul",
    { class: "rows" },
    zones.map((zone) => h("li", { key: zone.code }, zoneLabel(zone))),
  );
}

function outlineView(area) {
  const warnings = warningAreas().data?.nodes;
  return whenLoaded(areaOutline(area), (outline) => [
    outlineMap(outline, warnings && areaScene(warnings)),
    h("p", { class: "more muted" }, "The dashed line is your area. Solid lines are official warnings."),
  ]);
}
