// Loads locations by id. The queries use `node(id:)`, because `location(id:)` would count every refresh as a
// view in the trending statistics.

import { request } from "./graphql.js";

export const LOCATION_FIELDS = "id name kind region country timeZone coordinates { latitude longitude }";
export const READING_FIELDS = `time temperature humidity pressure windSpeed windGust windDirection uvIndex
  feelsLike dewPoint rainRate solarRadiation cloudCover visibility snowfall condition
  source isDay modelled distanceKm`;

// One query for 100 locations would come close to the gateway's limits on field count and query planning.
const BATCH_SIZE = 20;
const VARIABLE_TYPES = { from: "DateTime!", to: "DateTime!", first: "Date!", last: "Date!" };

/**
 * Fetches the same `fields` for each location, and leaves out unknown ones. The fields may use the variables
 * in `VARIABLE_TYPES`, whose values go in `options.variables`. The other options are passed to `request`.
 */
export async function fetchLocations(operationName, ids, fields, options = {}) {
  const batches = [];
  for (let start = 0; start < ids.length; start += BATCH_SIZE)
    batches.push(ids.slice(start, start + BATCH_SIZE));
  return (
    await Promise.all(batches.map((batch) => fetchBatch(operationName, batch, fields, options)))
  ).flat();
}

async function fetchBatch(operationName, ids, fields, { variables = {}, ...options }) {
  const idsByAlias = Object.fromEntries(ids.map((id, index) => [`p${index}`, id]));
  const aliases = Object.keys(idsByAlias);
  const declarations = [
    ...aliases.map((alias) => `$${alias}: ID!`),
    ...Object.keys(variables).map((variable) => `$${variable}: ${VARIABLE_TYPES[variable]}`),
  ];
  const query = `query ${operationName}(${declarations.join(", ")}) {
    ${aliases.map((alias) => `${alias}: node(id: $${alias}) { ...Fields }`).join("\n")}
  }
  fragment Fields on Location { ${fields} }`;
  return Object.values(await request(query, { ...idsByAlias, ...variables }, options)).filter(Boolean);
}

export async function fetchLocation(operationName, id, fields, options) {
  const [location] = await fetchLocations(operationName, [id], fields, options);
  return location;
}

/** Returns whether a reading has at least one measured value. */
export function hasValues({ time, source, isDay, modelled, distanceKm, ...values }) {
  return Object.values(values).some((value) => value !== null);
}
