// Draws the warning areas and the markers. A station is round and a place is square.

import { canvasLayer, tracePolygon } from "./canvas-layer.js";
import { LABEL_HEIGHT, labelText, layOutMarkers, NAME_HEIGHT } from "./marker-layout.js";
import { polygonOverlaps, TILE_SIZE, worldSize, wrap } from "./projection.js";

// In pixels. A click this close to a marker selects it.
const CLICK_TOLERANCE = 8;

/**
 * Returns a layer with two more methods: `show({ scene, areas, theme })`, and `find(point, zoom)`, which
 * returns the `markers` and the `areas` at a projected point.
 */
export function weatherLayer(L) {
  let shown = {};
  const [layouts, sprites] = [new Map(), new Map()];

  function layoutAt(zoom) {
    if (!layouts.has(zoom)) layouts.set(zoom, layOutMarkers(shown.scene, zoom));
    return layouts.get(zoom);
  }

  // Copying a small image is several times faster than filling and outlining a circle.
  function spriteOf(marker, radius) {
    const key = `${marker.colour?.fill} ${!marker.stationCode} ${marker.alertSeverity} ${radius}`;
    const size = 2 * (radius + (marker.alertSeverity ? 5 : 1));
    if (!sprites.has(key)) {
      const ratio = Math.min(Math.ceil(devicePixelRatio), 2);
      const context = new OffscreenCanvas(ratio * size, ratio * size).getContext("2d", {
        willReadFrequently: true,
      });
      context.scale(ratio, ratio);
      drawShape(context, marker, [size / 2, size / 2, 2 * radius, 2 * radius], shown.theme);
      sprites.set(key, { image: context.canvas.transferToImageBitmap(), size });
    }
    return sprites.get(key);
  }

  function draw(context, tile) {
    const { scene, areas, theme } = shown;
    for (const area of areas.toReversed()) drawArea(context, tile, area, theme);
    const { radius, itemsIn } = layoutAt(tile.z);
    Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    context.font = `600 11.5px ${theme.font}`;
    for (const item of itemsIn(tile)) {
      const { marker, labelWidth, name } = item;
      const [x, y] = [item.x - tile.x * TILE_SIZE, item.y - tile.y * TILE_SIZE];
      if (labelWidth) {
        drawShape(context, marker, [x, y, labelWidth, LABEL_HEIGHT - 2], theme);
        context.fillStyle = marker.colour.text;
        context.fillText(labelText(marker.value, scene.unit), x, y + 0.5, labelWidth - 4);
      } else {
        const { image, size } = spriteOf(marker, radius);
        context.drawImage(image, x - size / 2, y - size / 2, size, size);
      }
      if (name) drawName(context, name, x, y + (LABEL_HEIGHT + NAME_HEIGHT) / 2 + 2, theme);
    }
  }

  const layer = canvasLayer(L, draw, { zIndex: 3 });
  layer.show = (next) => {
    if (Object.keys(next).every((name) => next[name] === shown[name])) return;
    if (next.scene !== shown.scene) layouts.clear();
    sprites.clear();
    shown = next;
    layer.repaint();
  };
  layer.find = (point, zoom) => {
    const [x, y] = [wrap(point.x), point.y].map((coordinate) => coordinate * worldSize(zoom));
    const distance = (item) => Math.hypot(item.x - x, item.y - y);
    const isOnLabel = (item) =>
      Math.abs(item.x - x) < item.labelWidth / 2 && Math.abs(item.y - y) < LABEL_HEIGHT / 2;
    const hits = layoutAt(zoom)
      .itemsIn({ x: Math.floor(x / TILE_SIZE), y: Math.floor(y / TILE_SIZE) })
      .filter((item) => isOnLabel(item) || distance(item) <= CLICK_TOLERANCE)
      .sort((a, b) => isOnLabel(b) - isOnLabel(a) || distance(a) - distance(b));
    const box = { left: point.x, right: point.x, top: point.y, bottom: point.y };
    return {
      markers: hits.map(({ marker }) => marker),
      areas: shown.areas.filter(({ polygons }) => polygons.some((polygon) => polygonOverlaps(polygon, box))),
    };
  };
  return layer;
}

/** The line shows the severity too, for those who cannot tell the colours apart. */
function drawArea(context, tile, { polygons, severity }, theme) {
  for (const polygon of polygons) {
    if (!tracePolygon(context, polygon, tile)) continue;
    context.save();
    context.fillStyle = context.strokeStyle = toneOf(severity, theme);
    context.lineJoin = "round";
    context.lineWidth = { MINOR: 1, MODERATE: 1.5 }[severity] ?? 3;
    context.stroke();
    context.globalAlpha = 0.2;
    context.fill("evenodd");
    context.restore();
  }
}

/** A marker without a current value is hollow, and one with an alert has a ring. */
function drawShape(context, { stationCode, colour, alertSeverity }, [x, y, width, height], theme) {
  function trace(margin) {
    const corner = margin + (stationCode ? height / 2 : height / 8);
    context.beginPath();
    context.roundRect(
      x - width / 2 - margin,
      y - height / 2 - margin,
      width + 2 * margin,
      height + 2 * margin,
      corner,
    );
  }

  trace(0);
  context.fillStyle = colour?.fill ?? theme.land;
  context.strokeStyle = colour ? theme.rim : theme.muted;
  context.lineWidth = height > 8 || !colour ? 1 : 0.5;
  context.fill();
  context.stroke();
  if (!alertSeverity) return;
  trace(height > 8 ? 3.5 : 2);
  context.strokeStyle = toneOf(alertSeverity, theme);
  context.lineWidth = height > 8 ? 2.5 : 1.5;
  context.stroke();
}

function drawName(context, name, x, y, theme) {
  Object.assign(context, { strokeStyle: theme.land, fillStyle: theme.text, lineWidth: 3 });
  context.strokeText(name, x, y);
  context.fillText(name, x, y);
}

function toneOf(severity, theme) {
  return { MINOR: theme.minor, MODERATE: theme.moderate }[severity] ?? theme.severe;
}
