// A Leaflet layer of canvas tiles. A tile is drawn once, so moving the map draws only what comes into view.

import { overlappingShifts, TILE_SIZE, worldSize } from "./projection.js";

// In pixels. A line that runs just outside a tile still shows in it.
const MARGIN = 8;
// Tiles are drawn for this long in each frame, so that the map keeps moving while they fill in.
const FRAME_BUDGET_MS = 6;

// For each canvas that is waiting to be drawn, the function that does it. All layers share the budget.
const pendingPaints = new Map();
let frameRequest = null;

function schedulePaint(canvas, paint) {
  if (!pendingPaints.has(canvas)) pendingPaints.set(canvas, paint);
  frameRequest ??= requestAnimationFrame(paintPending);
}

function paintPending() {
  frameRequest = null;
  const deadline = performance.now() + FRAME_BUDGET_MS;
  for (const [canvas, paint] of pendingPaints) {
    if (performance.now() > deadline) return schedulePaint(canvas, paint);
    pendingPaints.delete(canvas);
    paint();
  }
}

/**
 * `draw(context, tile)` draws in CSS pixels. A tile has Leaflet's `x`, `y` and `z`, the world's `size` in
 * pixels, and a `box`. The layer's `repaint` method draws every tile again, without a flicker.
 */
export function canvasLayer(L, draw, options) {
  const tiles = new Map();

  function paint(tile, canvas) {
    // With this option a canvas is plain memory, which is much quicker to create than a GPU's texture.
    const context = canvas.getContext("2d", { willReadFrequently: true });
    context.reset();
    context.scale(canvas.width / TILE_SIZE, canvas.width / TILE_SIZE);
    draw(context, tile);
    // A browser only records the drawing. Reading a pixel makes it do the work now, within the budget.
    context.getImageData(0, 0, 1, 1);
  }

  // Without `updateWhenIdle: false`, phones would wait until the map stops moving.
  const layer = L.gridLayer({
    updateWhenIdle: false,
    updateWhenZooming: false,
    updateInterval: 50,
    ...options,
  });
  layer.createTile = ({ x, y, z }, done) => {
    const canvas = document.createElement("canvas");
    canvas.width = canvas.height = Math.round(TILE_SIZE * Math.min(devicePixelRatio, 2));
    const size = worldSize(z);
    const [left, top] = [x, y].map((index) => (index * TILE_SIZE - MARGIN) / size);
    const side = (TILE_SIZE + 2 * MARGIN) / size;
    const tile = { x, y, z, size, box: { left, top, right: left + side, bottom: top + side } };
    tiles.set(canvas, tile);
    schedulePaint(canvas, () => {
      paint(tile, canvas);
      done(null, canvas);
    });
    return canvas;
  };
  layer.on("tileunload", ({ tile: canvas }) => {
    tiles.delete(canvas);
    pendingPaints.delete(canvas);
  });
  layer.repaint = () => tiles.forEach((tile, canvas) => schedulePaint(canvas, () => paint(tile, canvas)));
  return layer;
}

/** Starts a path with the parts of the polygon that the tile shows. Returns false if there are none. */
export function tracePolygon(context, polygon, tile) {
  const shifts = overlappingShifts(polygon, tile.box);
  if (shifts.length === 0) return false;
  context.beginPath();
  for (const shift of shifts) {
    const origin = [tile.x * TILE_SIZE - shift * tile.size, tile.y * TILE_SIZE];
    for (const ring of polygon.rings) traceRing(context, ring, tile.size, origin);
  }
  return true;
}

/**
 * A coast has tens of thousands of vertices, and most cannot change the tile: those within a pixel of the
 * previous one, and those in a run that stays beyond one side of the tile. They are skipped.
 */
function traceRing(context, ring, size, [left, top]) {
  const sideOf = (pixel) => (pixel < -MARGIN ? 1 : pixel > TILE_SIZE + MARGIN ? 2 : 0);
  let [drawnX, drawnY] = [ring[0] * size - left, ring[1] * size - top];
  let [lastX, lastY, lastSides] = [drawnX, drawnY, 0];
  context.moveTo(drawnX, drawnY);
  for (let index = 2; index < ring.length; index += 2) {
    const x = ring[index] * size - left;
    const y = ring[index + 1] * size - top;
    const sides = sideOf(x) | (sideOf(y) << 2);
    if (sides !== lastSides || (sides === 0 && Math.abs(x - drawnX) + Math.abs(y - drawnY) > 1)) {
      if (lastSides !== 0) context.lineTo(lastX, lastY);
      context.lineTo((drawnX = x), (drawnY = y));
    }
    lastX = x;
    lastY = y;
    lastSides = sides;
  }
  context.closePath();
}
