// Loads the map's third-party files: Leaflet, and Natural Earth's outlines of countries. Only the map does.

import { ApiError, fetchResource } from "../api/http.js";

const FOLDER = new URL("../vendor/", import.meta.url);

let failures = 0;
let stylesheet = null;

/** Returns Leaflet's namespace. */
export async function loadLeaflet() {
  // A browser never asks again for a module that it has failed to load, so each retry has another URL.
  const script = (name) => import(`${FOLDER}${name}${failures ? `?retry=${failures}` : ""}`);
  try {
    await Promise.all([
      window.L ?? script("leaflet/leaflet.js"),
      window.topojson ?? script("topojson-client/topojson-client.min.js"),
      (stylesheet ??= loadStylesheet("leaflet/leaflet.css")),
    ]);
  } catch {
    failures++;
    throw new ApiError("The server did not send the map's files.", "UNREACHABLE");
  }
  return window.L;
}

function loadStylesheet(name) {
  const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href: FOLDER + name });
  // It comes first, so that the console's own styles override it.
  document.head.prepend(link);
  return new Promise((resolve, reject) => {
    link.onload = resolve;
    link.onerror = (event) => {
      link.remove();
      stylesheet = null;
      reject(event);
    };
  });
}

/** Returns the countries as GeoJSON features. `scale` is 110m, 50m or 10m, which stands for 1:10 million. */
export async function fetchCountries(scale, signal) {
  const topology = await fetchResource(`${FOLDER}world-atlas/countries-${scale}.json`, { signal });
  return window.topojson.feature(topology, topology.objects.countries).features;
}
