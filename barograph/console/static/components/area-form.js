// The form that watches an area: a drawn polygon or circle, a GeoJSON outline, or the zones of warnings.

import { callingField } from "../api/http.js";
import { readGeoJson } from "../map/shapes.js";
import { SEVERITIES } from "../store/alerts.js";
import { viewState } from "../store/resources.js";
import { href } from "../store/route.js";
import { changeRulesAndAreas } from "../store/rules-and-areas.js";
import { me } from "../store/state.js";
import { asyncForm, segmentedControl } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { formatEnum } from "../ui/labels.js";
import { areaHref, card } from "../ui/layout.js";
import { formatNumber } from "../ui/units.js";
import { areaDrawing, drawingState, drawnInput } from "./area-drawing.js";
import { outlineMap } from "./area-map.js";
import { fieldError, fieldRow, labelledField, menuField, textField } from "./setup-fields.js";
import { zonePicker } from "./zone-picker.js";

const WATCH_AREA = "mutation WatchArea($input: AreaInput!) { watchArea(input: $input) { id } }";
const MODES = { polygon: "Polygon", circle: "Circle", geoJson: "GeoJSON", zones: "Zones" };
// `outline` is that of the GeoJSON `text`. If it has none, `problem` says why.
const NO_GEOJSON = { text: "", outline: null, problem: null };
const MAX_NAME = 100;
// The server's limit. A file may be larger, because its white space is not sent.
const MAX_CHARACTERS = 1_000_000;
const MAX_FILE_MB = 5;

export function areaForm() {
  const form = viewState(`area form of ${me().id}`, {
    mode: "polygon",
    name: "",
    minSeverity: "MINOR",
    zones: [],
    geoJson: NO_GEOJSON,
  });
  const drawing = drawingState();

  async function onSubmit(element) {
    const extent = extentInput(form, drawing);
    const name = form.name.trim() || defaultName(form);
    if (!name) throw fieldError("area-name", "Give the area a name. Its alerts will use it.");
    const input = { name, minSeverity: form.minSeverity, ...extent };
    const { watchArea } = await changeRulesAndAreas(WATCH_AREA, { input }).catch(
      callingField("geoJson", "The outline"),
    );
    if (element.isConnected) location.hash = areaHref(watchArea);
  }

  const modes = segmentedControl({
    name: "area-mode",
    label: "Kind of area",
    options: MODES,
    selected: form.mode,
    onChange: (mode) => form.set({ mode }),
  });
  const severities = SEVERITIES.map((severity) => [severity, `${formatEnum(severity)} or worse`]);
  return asyncForm(
    { key: "area", class: "stack", "aria-label": "Area", onSubmit },
    card("Where", h("div", { class: "stack" }, extentFields(form, drawing)), modes),
    card(
      "Its alerts",
      fieldRow(
        textField({
          id: "area-name",
          label: "Name",
          hint: "Only you can see the area and its alerts.",
          placeholder: defaultName(form),
          maxlength: MAX_NAME,
          autocapitalize: "words",
          value: form.name,
          onInput: (name) => form.set({ name }),
        }),
        menuField({
          id: "area-severity",
          label: "Severity",
          options: severities,
          selected: form.minSeverity,
          onChange: (minSeverity) => form.set({ minSeverity }),
        }),
      ),
    ),
    h(
      "div",
      { class: "row" },
      h("button", { class: "primary" }, "Watch this area"),
      h("a", { class: "button", href: href("alerts") }, "Cancel"),
    ),
  );
}

function defaultName({ mode, zones }) {
  return mode === "zones" && zones.length === 1 ? (zones[0].name ?? zones[0].code).slice(0, MAX_NAME) : "";
}

function extentFields(form, drawing) {
  if (form.mode === "zones")
    return h(
      "div",
      { key: "zones", class: "stack" },
      zonePicker(form.zones, (zones) => form.set({ zones })),
    );
  if (form.mode === "geoJson") return h("div", { key: "geoJson", class: "stack" }, geoJsonFields(form));
  return h("div", { key: "drawing", class: "stack" }, areaDrawing(drawing, form.mode));
}

/** Returns the part of the API's `AreaInput` that says where the area is, or throws what is missing. */
function extentInput({ mode, zones, geoJson }, drawing) {
  if (mode === "zones") {
    if (zones.length === 0) throw fieldError("area-zone", "Search for a zone, and tick it in the list.");
    return { zones: zones.map(({ code }) => code) };
  }
  if (mode !== "geoJson") return drawnInput(drawing, mode);
  if (!geoJson.outline)
    throw fieldError("area-geojson", geoJson.problem ?? "Open a GeoJSON file, or paste its text.");
  const compact = JSON.stringify(JSON.parse(geoJson.text));
  if (compact.length > MAX_CHARACTERS)
    throw fieldError(
      "area-geojson",
      `The outline has over ${formatNumber(MAX_CHARACTERS)} characters. Simplify it first.`,
    );
  return { geoJson: compact };
}

function geoJsonFields(form) {
  const { text, outline, problem } = form.geoJson;

  async function openFile({
    target: {
      files: [file],
    },
  }) {
    const fail = (reason) => form.set({ geoJson: { ...NO_GEOJSON, problem: reason } });
    if (!file) return;
    if (file.size > MAX_FILE_MB * 1e6)
      return fail(`The file is larger than ${MAX_FILE_MB} MB. Simplify its outline first.`);
    const name = form.name || file.name.replace(/\.\w+$/, "").slice(0, MAX_NAME);
    await file.text().then(
      (read) => form.set({ geoJson: readOutline(read), name }),
      () => fail("The file could not be read."),
    );
  }

  const summary = outline && `${outline.length} ${outline.length === 1 ? "polygon" : "polygons"}.`;
  return [
    labelledField(
      "Open a file",
      h("input", { id: "area-file", type: "file", accept: ".geojson,.json", onchange: openFile }),
    ),
    labelledField(
      "Or paste GeoJSON",
      h("textarea", {
        id: "area-geojson",
        class: "code",
        rows: 4,
        maxlength: MAX_FILE_MB * 1e6,
        spellcheck: "false",
        "aria-describedby": "area-geojson-note",
        "aria-invalid": String(Boolean(problem)),
        value: text,
        oninput: ({ target }) => form.set({ geoJson: readOutline(target.value) }),
      }),
      h(
        "small",
        { id: "area-geojson-note", class: problem && "error-message", "aria-live": "polite" },
        problem ?? summary ?? "A Polygon or a MultiPolygon, alone or in a Feature or a FeatureCollection.",
      ),
    ),
    outline && outlineMap(outline),
  ];
}

function readOutline(text) {
  try {
    return { text, outline: text.trim() ? readGeoJson(text) : null, problem: null };
  } catch (error) {
    return { text, outline: null, problem: error.message };
  }
}
