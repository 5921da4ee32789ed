// The signed-in user's alert rules and watched areas. Their active alerts are in alerts.js.

import { request } from "../api/graphql.js";
import { ApiError } from "../api/http.js";
import { circleOutline, readGeoJson } from "../map/shapes.js";
import { DAY, SECOND } from "../ui/time.js";
import { privateAlerts } from "./alerts.js";
import { mutate, query } from "./queries.js";
import { load } from "./resources.js";

const CONDITION_FIELDS = "name measurement above below forMinutes sumMinutes forecastHours severity";
const RULES_QUERY = `query AlertRules {
  me(create: false) {
    alertRules { id ${CONDITION_FIELDS} units status location { id name } stationId stationName }
  }
}`;
const AREAS_QUERY = `query Areas {
  me(create: false) {
    areas { id name minSeverity near { latitude longitude radiusKm } zones { code name source } }
  }
}`;
// An outline can be large, so only its area's page asks for it.
const OUTLINES_QUERY = "query AreaOutlines { me(create: false) { areas { id geoJson } } }";
const KINDS_QUERY =
  "query MeasurementKinds { measurementKinds { name label unit summable forecastable isFlag coversChannels } }";
const TEMPLATES_QUERY = `query RuleTemplates($units: Units!) {
  alertRuleTemplates(units: $units) { ${CONDITION_FIELDS} description }
}`;
const TOPIC = "rules and areas";
// The user may change them on another device too.
const OPTIONS = { topic: TOPIC, refreshMs: 20 * SECOND };

/** Returns a resource whose data is the list that `pick` takes from a result. */
function listOf(result, pick) {
  return { ...result, data: result.data && (pick(result.data) ?? []) };
}

export function alertRules() {
  return listOf(query(RULES_QUERY, {}, OPTIONS), ({ me }) => me?.alertRules);
}

export function watchedAreas() {
  return listOf(query(AREAS_QUERY, {}, OPTIONS), ({ me }) => me?.areas);
}

/** Returns a resource with the outline of an area that is a polygon or a circle. An area never changes. */
export function areaOutline({ id, near }) {
  async function fetchOutline(signal) {
    if (near) return circleOutline([near.longitude, near.latitude], near.radiusKm);
    const { me } = await request(OUTLINES_QUERY, {}, { signal });
    const area = me?.areas.find((other) => other.id === id);
    if (!area) throw new ApiError("You are no longer watching this area.", "NOT_FOUND");
    return readGeoJson(area.geoJson);
  }

  return load(`outline of ${id}`, fetchOutline, { refreshMs: DAY });
}

/** The kinds have their metric units. */
export function measurementKinds() {
  return listOf(query(KINDS_QUERY, {}, { refreshMs: DAY }), (data) => data.measurementKinds);
}

/** The ready-made rules, whose thresholds are in the system `units`. */
export function ruleTemplates(units) {
  return listOf(query(TEMPLATES_QUERY, { units }, { refreshMs: DAY }), (data) => data.alertRuleTemplates);
}

/** Returns a resource with the active alerts of one rule or area. */
export function alertsOf({ id }) {
  return privateAlerts(({ origin }) => origin.id === id);
}

/** Sends a mutation of a rule or an area, and reloads them and their alerts in every tab. */
export function changeRulesAndAreas(mutation, variables) {
  return mutate(mutation, variables, { changes: [TOPIC] });
}
