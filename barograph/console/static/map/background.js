// What lies under the weather: the built-in outlines of countries, or a provider's tiles.

import { waitToRetry } from "../store/resources.js";
import { canvasLayer, tracePolygon } from "./canvas-layer.js";
import { projectPolygon, TILE_SIZE } from "./projection.js";
import { fetchCountries } from "./vendor.js";

// Each scale of the outlines, from the coarsest, with the zoom level from which it is used.
const SCALES = [
  ["110m", 0],
  ["50m", 4],
  ["10m", 7],
];
const NAME_CHARACTER_WIDTH = 7;

// The countries of each scale that has been loaded. They are kept for the next visit to the map.
const countriesByScale = new Map();

/**
 * Returns a layer of outlines, which shows coarser ones until those for its zoom level have loaded.
 * `onStatus` is called with whether they have failed to load.
 */
export function outlineLayer(L, { theme, signal, onStatus }) {
  const requested = new Set();
  const layer = canvasLayer(L, draw, { zIndex: 1 });

  async function load(scale) {
    requested.add(scale);
    for (let failures = 1; !signal.aborted; failures++) {
      const features = await fetchCountries(scale, signal).catch(() => null);
      onStatus(!features);
      if (features) {
        countriesByScale.set(scale, features.map(projectCountry));
        return layer.repaint();
      }
      await waitToRetry(failures);
    }
  }

  function draw(context, tile) {
    const [wanted] = SCALES.findLast(([, fromZoom]) => tile.z >= fromZoom);
    if (!countriesByScale.has(wanted) && !requested.has(wanted)) load(wanted);
    const [nearest] = SCALES.findLast(([scale]) => countriesByScale.has(scale)) ?? [];
    drawCountries(
      context,
      tile,
      countriesByScale.get(wanted) ?? countriesByScale.get(nearest) ?? [],
      theme(),
    );
  }

  return layer;
}

function drawCountries(context, tile, countries, theme) {
  Object.assign(context, { fillStyle: theme.land, strokeStyle: theme.outline, lineJoin: "bevel" });
  for (const { polygons } of countries) {
    for (const polygon of polygons) {
      if (!tracePolygon(context, polygon, tile)) continue;
      context.fill("evenodd");
      context.stroke();
    }
  }
  if (tile.z < 3) return;
  Object.assign(context, { fillStyle: theme.country, font: `11px ${theme.font}`, textAlign: "center" });
  for (const { name, mainland } of countries) {
    const width = NAME_CHARACTER_WIDTH * name.length;
    const x = (mainland.x - Math.round(mainland.x - tile.box.left)) * tile.size - tile.x * TILE_SIZE;
    const y = mainland.y * tile.size - tile.y * TILE_SIZE;
    const isNear = Math.abs(x - TILE_SIZE / 2) < TILE_SIZE && Math.abs(y - TILE_SIZE / 2) < TILE_SIZE;
    if (isNear && Math.sqrt(mainland.area) * tile.size > width + 20)
      context.fillText(name.toUpperCase(), x, y);
  }
}

function projectCountry({ geometry, properties: { name } }) {
  const coordinates = geometry.type === "Polygon" ? [geometry.coordinates] : geometry.coordinates;
  const polygons = coordinates.map((rings) => projectPolygon(rings.map(unwrapped)));
  const parts = polygons.map(({ rings }) => centroid(rings[0]));
  return { name, polygons, mainland: parts.reduce((a, b) => (b.area > a.area ? b : a)) };
}

/** The outlines are drawn on a globe, so their longitudes jump by 360° at the antimeridian. */
function unwrapped(ring) {
  for (let index = 1; index < ring.length; index++)
    ring[index][0] -= 360 * Math.round((ring[index][0] - ring[index - 1][0]) / 360);
  const [[start], [end]] = [ring[0], ring.at(-1)];
  // Antarctica's coast goes all the way round.
  return Math.abs(end - start) < 180 ? ring : [...ring, [end, -90], [start, -90], ring[0]];
}

function centroid(ring) {
  let [area, x, y] = [0, 0, 0];
  for (let index = 2; index < ring.length; index += 2) {
    const cross = ring[index - 2] * ring[index + 1] - ring[index] * ring[index - 1];
    area += cross / 2;
    x += (ring[index - 2] + ring[index]) * cross;
    y += (ring[index - 1] + ring[index + 1]) * cross;
  }
  return { x: x / (6 * area), y: y / (6 * area), area: Math.abs(area) };
}

/**
 * Returns a layer of a provider's tiles. `onStatus` is called with whether any tile in it has failed to load.
 * Leaflet's own tile layer cancels a request with a `data:` URL, which the console's security policy forbids.
 */
export function tileLayer(L, template, onStatus) {
  const failed = new Set();
  const layer = L.gridLayer({ zIndex: 2, className: "map-tiles" });
  layer.createTile = (coordinates, done) =>
    Object.assign(new Image(), {
      alt: "",
      // OpenStreetMap's servers refuse a request that does not say which site it comes from.
      referrerPolicy: "strict-origin",
      onload: ({ target }) => done(null, target),
      onerror: (event) => done(event, event.target),
      src: L.Util.template(template, coordinates),
    });
  layer.on("tileerror", ({ tile }) => tile.isConnected && onStatus(failed.add(tile).size > 0));
  layer.on("tileunload", ({ tile }) => failed.delete(tile) && onStatus(failed.size > 0));
  return layer;
}
