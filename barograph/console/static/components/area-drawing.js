// Drawing a polygon or a circle on the map, by mouse, touch or keyboard.

import { fetchLocation } from "../api/locations.js";
import { pointAt } from "../api/points.js";
import { circleOutline, destination, longitudeNear } from "../map/shapes.js";
import { CLOSE_ZOOM } from "../map/view.js";
import { viewState } from "../store/resources.js";
import { me } from "../store/state.js";
import { toastError } from "../store/toasts.js";
import { h } from "../ui/dom.js";
import { distanceAndDirection } from "../ui/labels.js";
import { currentUnits, formatMeasurement, inUnit, parseNumber, toMetric } from "../ui/units.js";
import { areaMap } from "./area-map.js";
import { mapElement } from "./map-controls.js";
import { locationPicker } from "./search.js";
import { fieldAround, fieldRow, textField } from "./setup-fields.js";

const BLANK = { corners: [], centre: null, radiusKm: 20 };
const WHOLE_WORLD = { latitude: 30, longitude: 0, zoom: 2 };
const MAX_UNDO_STEPS = 200;
const MAX_RADIUS_KM = 1000;
const EAST = 90;
// Five decimals are about a metre.
const DECIMALS = 5;
const HELP = {
  polygon: "Click or tap the map for each corner, and drag a corner to move it.",
  circle: "Click or tap the map for the centre, and drag the edge to set the radius.",
};
const KEYS = "The arrow keys move the map, plus and minus zoom, Enter marks the cross, and Backspace undoes.";

/**
 * Returns the state of the drawing: its `shape`, and the `earlier` shapes for Undo. `typedRadius` has the
 * `text` of the radius field and its `unit`, if the user typed it.
 */
export function drawingState() {
  return viewState(`drawing of ${me().id}`, {
    shape: BLANK,
    earlier: [],
    typedRadius: null,
    view: WHOLE_WORLD,
    usesKeys: true,
  });
}

/** Returns the part of the API's `AreaInput` for a "polygon" or a "circle", or throws what is missing. */
export function drawnInput({ shape: { corners, centre, radiusKm }, typedRadius }, mode) {
  const rounded = ([x, y]) => [longitudeNear(x), y].map((degrees) => Number(degrees.toFixed(DECIMALS)));
  if (mode === "polygon") {
    if (corners.length < 3) throw new Error("Mark at least three corners on the map.");
    return {
      geoJson: JSON.stringify({ type: "Polygon", coordinates: [[...corners, corners[0]].map(rounded)] }),
    };
  }
  if (!centre) throw new Error("Mark the centre of the circle on the map, or search for a place.");
  if (typedRadius && !(parseNumber(typedRadius.text) > 0))
    throw new Error("The radius must be a number above 0.");
  if (radiusKm > MAX_RADIUS_KM)
    throw new Error(
      `The radius can be at most ${formatMeasurement(MAX_RADIUS_KM, currentUnits().distance)}.`,
    );
  const [longitude, latitude] = rounded(centre);
  return { near: { latitude, longitude, radiusKm } };
}

export function areaDrawing(drawing, mode) {
  const { shape, earlier, view } = drawing;
  const isCircle = mode === "circle";
  const mark = (position) =>
    change(drawing, isCircle ? { centre: position } : withCorner(drawing.shape, position));

  async function goTo({ id }) {
    const { coordinates } = await fetchLocation("PlaceOnMap", id, "coordinates { latitude longitude }");
    drawing.set({ view: { ...coordinates, zoom: CLOSE_ZOOM } });
    if (isCircle) mark([coordinates.longitude, coordinates.latitude]);
  }

  function onkeydown(event) {
    const isUndo = event.key === "Backspace" || (event.key === "z" && (event.ctrlKey || event.metaKey));
    if (event.key !== "Enter" && !isUndo) return;
    event.preventDefault();
    if (isUndo) undo(drawing);
    else mark(mapElement().centre());
  }

  const label = isCircle ? "Centre on a place" : "Go to a place";
  const picker = locationPicker({
    id: "area-place",
    label,
    onPick: (place) => goTo(place).catch(toastError),
  });
  const button = (text, onclick, isIdle) =>
    h("button", { type: "button", onclick, "aria-disabled": isIdle && "true" }, text);
  const isBlank = isCircle ? !shape.centre : shape.corners.length === 0;
  const clear = () => isBlank || change(drawing, isCircle ? { centre: null } : { corners: [] });
  return [
    fieldRow(fieldAround("area-place", label, picker), isCircle && radiusField(drawing)),
    h("p", { class: "muted" }, HELP[mode]),
    areaMap(
      { shape: isCircle ? circleShape(shape) : polygonShape(shape), view: () => view, viewKey: view },
      {
        "data-drawing": true,
        "aria-label": `Map. ${KEYS}`,
        onkeydown,
        onkeyup: () => drawing.set({ usesKeys: true }),
        onpointerdown: () => drawing.set({ usesKeys: false }),
        onpick: ({ detail }) => mark(detail.position),
        onhandlemove: ({ detail }) =>
          change(drawing, moved(drawing.shape, detail, isCircle), detail.isStarting),
      },
      drawing.usesKeys && [
        h("div", { class: "map-cross" }),
        h("small", { class: "map-keys", "aria-hidden": "true" }, KEYS),
      ],
    ),
    h(
      "div",
      { class: "space-between wrap" },
      h("p", { role: "status" }, summary(shape, isCircle)),
      h(
        "div",
        { class: "row" },
        button("Undo", () => undo(drawing), earlier.length === 0),
        button("Clear", clear, isBlank),
      ),
    ),
  ];
}

/** A drag is one step for Undo, so only its start `isStep`. */
function change(drawing, changes, isStep = true) {
  if (!changes) return;
  const earlier = isStep ? [...drawing.earlier, drawing.shape].slice(-MAX_UNDO_STEPS) : drawing.earlier;
  drawing.set({ shape: { ...drawing.shape, ...changes }, earlier, typedRadius: null });
}

function undo({ earlier, set }) {
  if (earlier.length > 0) set({ shape: earlier.at(-1), earlier: earlier.slice(0, -1), typedRadius: null });
}

/** Returns null for a second press on the same spot. */
function withCorner({ corners }, [longitude, latitude]) {
  const corner = [longitudeNear(longitude, corners.at(-1)?.[0]), latitude];
  return String(corner) === String(corners.at(-1)) ? null : { corners: [...corners, corner] };
}

/** A circle's first handle is its centre, and its second is on its edge. */
function moved({ corners, centre }, { index, position }, isCircle) {
  const [longitude, latitude] = position;
  if (!isCircle)
    return { corners: corners.with(index, [longitudeNear(longitude, corners[index][0]), latitude]) };
  if (index === 0) return { centre: position };
  const [km] = distanceAndDirection({ longitude: centre[0], latitude: centre[1] }, { longitude, latitude });
  const { distance } = currentUnits();
  return { radiusKm: toMetric(Math.max(0.1, Number(inUnit(km, distance).toFixed(1))), distance) };
}

function polygonShape({ corners }) {
  return { outline: corners.length > 1 ? [[corners]] : [], handles: corners };
}

function circleShape({ centre, radiusKm }) {
  if (!centre) return { outline: [], handles: [] };
  const km = Math.min(radiusKm, MAX_RADIUS_KM);
  return { outline: circleOutline(centre, km), handles: [centre, destination(centre, km, EAST)] };
}

function radiusField(drawing) {
  const { shape, typedRadius } = drawing;
  const unit = currentUnits().distance;

  function onInput(text) {
    const radius = parseNumber(text);
    const radiusKm = radius > 0 ? toMetric(radius, unit) : drawing.shape.radiusKm;
    drawing.set({ shape: { ...drawing.shape, radiusKm }, typedRadius: { text, unit } });
  }

  return textField({
    id: "area-radius",
    label: `Radius (${unit.symbol})`,
    inputmode: "decimal",
    maxlength: 8,
    value: typedRadius?.unit === unit ? typedRadius.text : Number(inUnit(shape.radiusKm, unit).toFixed(1)),
    onInput,
  });
}

function summary({ corners, centre, radiusKm }, isCircle) {
  if (isCircle && !centre) return "No centre yet.";
  if (isCircle)
    return `${describeCircle({ longitude: longitudeNear(centre[0]), latitude: centre[1], radiusKm })}.`;
  const count = `${corners.length} ${corners.length === 1 ? "corner" : "corners"}`;
  const [longitude, latitude] = corners.at(-1) ?? [];
  const last =
    corners.length > 0 &&
    h("small", {}, ` The last is at ${pointAt({ longitude: longitudeNear(longitude), latitude }).name}.`);
  return [corners.length < 3 ? `${count} of at least 3.` : `${count}.`, last];
}

export function describeCircle({ radiusKm, ...centre }) {
  return `Within ${formatMeasurement(radiusKm, currentUnits().distance)} of ${pointAt(centre).name}`;
}
