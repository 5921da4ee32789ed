// Reads [{name, sdl, url}] on standard input and writes {supergraph} or {errors} to standard output.
// The only argument is the folder that holds node_modules.
const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { join } = require("node:path");

const installed = createRequire(join(process.argv[2], "package.json"));
const { parse } = installed("graphql");
const { composeServices } = installed("@theguild/federation-composition");

function compose(subgraphs) {
  const services = [];
  const errors = [];
  for (const { name, sdl, url } of subgraphs) {
    try {
      services.push({ name, url, typeDefs: parse(sdl) });
    } catch (error) {
      const line = error.locations ? `line ${error.locations[0].line}: ` : "";
      errors.push(`[${name}] ${line}${error.message}`);
    }
  }
  if (errors.length) return { errors };
  const result = composeServices(services);
  if (result.errors?.length) return { errors: result.errors.map((error) => error.message) };
  return { supergraph: result.supergraphSdl };
}

process.stdout.write(JSON.stringify(compose(JSON.parse(readFileSync(0, "utf8")))));
