// The Web Mercator projection, and shapes in it. The world is a square from 0 to 1, with x to the east and y
// to the south. It repeats to the east and the west. A box is `{ left, top, right, bottom }`.

export const TILE_SIZE = 256;
export const MAX_LATITUDE = 85.0511;

export function projectX(longitude) {
  return longitude / 360 + 0.5;
}

/** The projection cannot show the poles, so what lies beyond its edge is drawn on the edge. */
export function projectY(latitude) {
  const clamped = Math.max(-MAX_LATITUDE, Math.min(MAX_LATITUDE, latitude));
  return 0.5 - Math.atanh(Math.sin((clamped * Math.PI) / 180)) / (2 * Math.PI);
}

export function centreOf({ left, top, right, bottom }) {
  return {
    latitude: (Math.atan(Math.sinh(Math.PI * (1 - top - bottom))) * 180) / Math.PI,
    longitude: (wrap((left + right) / 2) - 0.5) * 360,
  };
}

export function wrap(x) {
  return x - Math.floor(x);
}

/** Returns the world's width in pixels. */
export function worldSize(zoom) {
  return TILE_SIZE * 2 ** zoom;
}

/** Projects the rings of a GeoJSON polygon. Returns its box, and `rings` of alternating x and y. */
export function projectPolygon(coordinates) {
  const polygon = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  polygon.rings = coordinates.map((vertices) => {
    const ring = new Float64Array(2 * vertices.length);
    vertices.forEach(([longitude, latitude], index) => {
      const x = (ring[2 * index] = projectX(longitude));
      const y = (ring[2 * index + 1] = projectY(latitude));
      polygon.left = Math.min(polygon.left, x);
      polygon.right = Math.max(polygon.right, x);
      polygon.top = Math.min(polygon.top, y);
      polygon.bottom = Math.max(polygon.bottom, y);
    });
    return ring;
  });
  return polygon;
}

/** Returns the narrowest box around the boxes, which may cross the antimeridian. */
export function boxAround(boxes) {
  const sorted = boxes
    .map((box) => ({ ...box, left: wrap(box.left), right: wrap(box.left) + box.right - box.left }))
    .sort((a, b) => a.left - b.left);
  const around = { ...sorted[0] };
  for (const { top, right, bottom } of sorted) {
    around.top = Math.min(around.top, top);
    around.right = Math.max(around.right, right);
    around.bottom = Math.max(around.bottom, bottom);
  }
  // The box leaves out the widest gap between two neighbours.
  let reached = around.right - 1;
  let widestGap = around.left - reached;
  for (const { left, right } of sorted) {
    if (left - reached > widestGap) {
      widestGap = left - reached;
      Object.assign(around, { left, right: reached + 1 });
    }
    reached = Math.max(reached, right);
  }
  return around;
}

/** Returns the whole numbers by which `box` can be moved east so that it overlaps `view`. */
export function overlappingShifts(box, view) {
  const shifts = [];
  if (box.top > view.bottom || box.bottom < view.top) return shifts;
  for (let shift = Math.ceil(view.left - box.right); box.left + shift <= view.right; shift++)
    shifts.push(shift);
  return shifts;
}

export function containsPoint({ left, top, right, bottom }, { x, y }) {
  return y >= top && y <= bottom && wrap(x - left) <= right - left;
}

/** Returns whether any part of the polygon is in the box, which may be a single point. */
export function polygonOverlaps(polygon, box) {
  return overlappingShifts(polygon, box).some((shift) => {
    const [left, right, { top, bottom }] = [box.left - shift, box.right - shift, box];
    let isCornerInside = false;
    for (const ring of polygon.rings) {
      for (let index = 2; index < ring.length; index += 2) {
        const [x0, y0, x1, y1] = [ring[index - 2], ring[index - 1], ring[index], ring[index + 1]];
        if (Math.max(y0, y1) < top || Math.min(y0, y1) > bottom) continue;
        const xAt = (y) => x0 + ((x1 - x0) * (y - y0)) / (y1 - y0);
        const clamp = (y) => Math.max(top, Math.min(bottom, y));
        const ends = y0 === y1 ? [x0, x1] : [xAt(clamp(y0)), xAt(clamp(y1))];
        if (Math.min(...ends) <= right && Math.max(...ends) >= left) return true;
        if (y0 > top !== y1 > top && xAt(top) > left) isCornerInside = !isCornerInside;
      }
    }
    // No edge touches the box, so all of it is on the same side as its corner.
    return isCornerInside;
  });
}
