// Decides, for one zoom level, which markers have room for their value and their name, and in which tiles
// each is drawn. Positions are in pixels from the world's top left corner.

import { formatNumber, inUnit } from "../ui/units.js";
import { TILE_SIZE, worldSize } from "./projection.js";
import { alertRank } from "./scene.js";

export const LABEL_HEIGHT = 20;
export const NAME_HEIGHT = 14;
// Widths are estimated, because measuring 10,000 texts would take several frames.
const DIGIT_WIDTH = 7;
const LETTER_WIDTH = 6.2;
const MAX_NAME_LENGTH = 28;
const NAMES_FROM_ZOOM = 4;
// With more markers than this, dots are smaller and labels further apart, so that the colours show.
const CROWD = 500;
// The room that an alert's ring takes around a marker.
const RING = 6;
const CELL_SIZE = 128;

/**
 * Returns the `radius` of dots, and `itemsIn(tile)`, which lists what a tile draws, from the bottom up. An
 * item has its `marker`, `x` and `y`, a `labelWidth` that is 0 for a dot, and a `name` if there is room.
 */
export function layOutMarkers({ markers, unit }, zoom) {
  const size = worldSize(zoom);
  const claim = spaceClaimer();
  const isCrowded = markers.length > CROWD;
  const gap = isCrowded ? 14 : 1;
  // The first to ask gets the room.
  const items = markers
    .toSorted((a, b) => alertRank(b) - alertRank(a))
    .map((marker) => ({
      marker,
      x: Math.round(marker.x * size),
      y: Math.round(marker.y * size),
      labelWidth: 0,
      name: "",
    }));
  for (const item of items) {
    if (item.marker.value === null) continue;
    const width = 12 + DIGIT_WIDTH * labelLength(item.marker.value, unit);
    if (claim(item.x, item.y, width, LABEL_HEIGHT, gap)) item.labelWidth = width;
  }
  const dots = items.filter(({ labelWidth }) => !labelWidth).reverse();
  // Where many markers are only dots, names would hide them.
  if (zoom >= NAMES_FROM_ZOOM && !(isCrowded && dots.length > items.length / 4)) {
    for (const item of items) {
      if (!item.labelWidth && (isCrowded || item.marker.value !== null)) continue;
      const name = shortened(item.marker.name);
      const y = item.y + (LABEL_HEIGHT + NAME_HEIGHT) / 2;
      if (claim(item.x, y, LETTER_WIDTH * name.length, NAME_HEIGHT, 0)) item.name = name;
    }
  }
  const bottomUp = [
    ...dots.filter(({ marker }) => !marker.colour),
    ...dots.filter(({ marker }) => marker.colour),
    ...items.filter(({ labelWidth }) => labelWidth),
  ];
  return { radius: dots.length > CROWD ? 3 : 5, itemsIn: indexByTile(bottomUp, 2 ** zoom) };
}

/** Returns the text on a marker. The legend has its unit. */
export function labelText(value, unit) {
  return formatNumber(inUnit(value, unit), labelDigits(unit)) + (unit.isTemperature ? "°" : "");
}

/** It counts without formatting, which is ten times slower. */
function labelLength(value, unit) {
  return inUnit(value, unit).toFixed(labelDigits(unit)).length + (unit.isTemperature ? 0.6 : 0);
}

function labelDigits({ symbol, digits, isTemperature }) {
  return isTemperature || symbol === "hPa" ? 0 : digits;
}

function shortened(name) {
  return name.length > MAX_NAME_LENGTH ? `${name.slice(0, MAX_NAME_LENGTH - 1).toWellFormed()}…` : name;
}

/** Returns a function that takes a box around a centre, unless an earlier box is within `gap` of it. */
function spaceClaimer() {
  const boxesByCell = new Map();
  const cellOf = (pixel) => Math.floor(pixel / CELL_SIZE);
  return (x, y, width, height, gap) => {
    const [reachX, reachY] = [width / 2 + gap, height / 2 + gap];
    const cells = [];
    for (let column = cellOf(x - reachX); column <= cellOf(x + reachX); column++) {
      for (let row = cellOf(y - reachY); row <= cellOf(y + reachY); row++) {
        const cell = gridKey(column, row);
        for (const box of boxesByCell.get(cell) ?? [])
          if (Math.abs(box.x - x) < reachX + box.width / 2 && Math.abs(box.y - y) < reachY + box.height / 2)
            return false;
        cells.push(cell);
      }
    }
    const box = { x, y, width, height };
    for (const cell of cells) append(boxesByCell, cell, box);
    return true;
  };
}

function indexByTile(items, tilesAcross) {
  const itemsByTile = new Map();
  const tileOf = (pixel) => Math.floor(pixel / TILE_SIZE);
  for (const item of items) {
    // Wide letters make a name longer than its estimate.
    const reach = RING + Math.max(item.labelWidth / 2, LETTER_WIDTH * item.name.length, RING);
    const [top, bottom] = [item.y - LABEL_HEIGHT, item.y + LABEL_HEIGHT + (item.name ? NAME_HEIGHT : 0)];
    for (let column = tileOf(item.x - reach); column <= tileOf(item.x + reach); column++) {
      // Near the antimeridian, an item is also drawn at the other side of the world.
      const turns = Math.floor(column / tilesAcross);
      const copy = turns ? { ...item, x: item.x - turns * tilesAcross * TILE_SIZE } : item;
      for (let row = tileOf(top); row <= tileOf(bottom); row++)
        append(itemsByTile, gridKey(column - turns * tilesAcross, row), copy);
    }
  }
  return ({ x, y }) => itemsByTile.get(gridKey(x, y)) ?? [];
}

function gridKey(column, row) {
  return column * 2 ** 20 + row;
}

function append(lists, key, item) {
  if (lists.has(key)) lists.get(key).push(item);
  else lists.set(key, [item]);
}
