// Reading places again. `location(id:)` counts a visit for trending and `node(id:)` does not.

import { request } from "./graphql.js";
import { keepSubscribed } from "./subscriptions.js";

export const PLACE = "id name kind region country timeZone coordinates { latitude longitude }";
export const READING = `time temperature humidity pressure windSpeed windGust windDirection uvIndex
  feelsLike dewPoint rainRate solarRadiation condition source`;

// A hundred places in one operation would come close to the gateway's limits on fields and on planning.
const BATCH = 20;
const VARIABLE_TYPES = { units: "Units!", from: "DateTime!", to: "DateTime!", first: "Date!", last: "Date!" };
const CONDITIONS = `subscription Conditions($id: ID!, $units: Units!) {
  conditions(locationId: $id, units: $units) { ${READING} }
}`;

/** The same `fields` of each place, by an operation called `name`. They may use the variables above. */
export async function placesById(name, ids, fields, options) {
  const batches = [];
  for (let at = 0; at < ids.length; at += BATCH) batches.push(ids.slice(at, at + BATCH));
  return (await Promise.all(batches.map((batch) => readBatch(name, batch, fields, options)))).flat();
}

async function readBatch(name, ids, fields, { variables = {}, ...options }) {
  const byAlias = Object.fromEntries(ids.map((id, index) => [`p${index}`, id]));
  const aliases = Object.keys(byAlias);
  const declared = [
    ...aliases.map((alias) => `$${alias}: ID!`),
    ...Object.keys(variables).map((variable) => `$${variable}: ${VARIABLE_TYPES[variable]}`),
  ];
  const query = `query ${name}(${declared.join(", ")}) {
    ${aliases.map((alias) => `${alias}: node(id: $${alias}) { ...Fields }`).join("\n")}
  }
  fragment Fields on Location { ${fields} }`;
  return Object.values(await request(query, { ...byAlias, ...variables }, options)).filter(Boolean);
}

export async function placeById(name, id, fields, options) {
  const [place] = await placesById(name, [id], fields, options);
  return place;
}

export function hasValues({ time, source, ...values }) {
  return Object.values(values).some((value) => value !== null);
}

/**
 * Calls `onReading` with the current reading, and then with each newer one. A deleted reading is
 * followed by the one before it, or by one without values.
 */
export function followConditions(id, { units, signal }, onReading) {
  keepSubscribed({
    query: CONDITIONS,
    variables: () => ({ id, units: units.name }),
    signal,
    onData: ({ conditions }) => onReading(conditions),
  });
}
