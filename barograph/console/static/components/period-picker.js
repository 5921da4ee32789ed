// The controls that choose a period of history: presets, earlier and later, and a form for any dates. The
// choice is in the URL, so it can be shared, and the Back button undoes it.

import { viewState } from "../store/resources.js";
import { setParameters } from "../store/route.js";
import { asyncForm, segmentedControl } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import {
  FIRST_DATE,
  LAST_DATE,
  lengthOf,
  periodFrom,
  periodLabel,
  periodParameters,
  periodUpTo,
  presetOfLength,
  PRESETS,
  readSelection,
} from "../ui/periods.js";

const PRESET_LABELS = Object.fromEntries(Object.entries(PRESETS).map(([name, { label }]) => [name, label]));

export function showPeriod(period, zone) {
  setParameters({ period: null, ...periodParameters(period, zone) });
}

function showPreset(name) {
  setParameters({ period: name, from: null, to: null });
}

/** Shows the period of that length that ends now. If that is a preset, it then follows the clock. */
function showLatest(length, zone) {
  const preset = presetOfLength(length);
  if (preset) showPreset(preset);
  else showPeriod(periodUpTo(Date.now(), length, zone), zone);
}

/** `period` is undefined while that of "All" is loading, and if the URL has no valid one. */
export function presetControl(preset, period, zone) {
  function onChange(name) {
    const { length } = PRESETS[name];
    // A user who is looking at the past stays there.
    const isPast = !preset && period?.to <= Date.now();
    if (length && isPast) showPeriod(periodUpTo(period.to - 1, length, zone), zone);
    else showPreset(name);
  }

  const selected = preset ?? (period && presetOfLength(lengthOf(period, zone)));
  return segmentedControl({ name: "period", label: "Period", options: PRESET_LABELS, selected, onChange });
}

/** Returns the `buttons` that move through time, and the date `form` if it is open. */
export function periodNavigation(preset, period, zone) {
  const picker = viewState("period picker", { fields: null });
  const length = PRESETS[preset]?.length ?? (period && lengthOf(period, zone));
  const canMove = Boolean(period) && preset !== "all";
  const isPast = canMove && period.to <= Date.now();
  const earlier = canMove && periodUpTo(period.from - 1, length, zone);

  function showLater() {
    const later = periodFrom(period.to, length, zone);
    if (later.to > Date.now()) showLatest(length, zone);
    else showPeriod(later, zone);
  }

  const toggleForm = () => picker.set({ fields: picker.fields ? null : toFields(period, zone) });
  const label = period ? periodLabel(period, zone) : "Dates";
  const buttons = h(
    "div",
    { class: "period-buttons" },
    moveButton(
      "Earlier",
      icon("earlier"),
      earlier && periodParameters(earlier, zone).from >= FIRST_DATE,
      () => showPeriod(earlier, zone),
    ),
    h(
      "button",
      {
        type: "button",
        class: "dates",
        "aria-expanded": String(Boolean(picker.fields)),
        onclick: toggleForm,
      },
      icon("calendar"),
      h("span", { class: "visually-hidden" }, "Choose dates: "),
      h("span", { "aria-live": "polite" }, label),
    ),
    moveButton("Later", icon("later"), isPast, showLater),
    moveButton("Latest", icon("latest"), isPast, () => showLatest(length, zone)),
  );
  return { buttons, form: picker.fields && dateForm(picker, zone) };
}

/** The button is not `disabled`, because it would then lose the focus on reaching the end. */
function moveButton(label, content, isEnabled, onclick) {
  const names = { "aria-label": label, title: label };
  return h(
    "button",
    { type: "button", ...names, "aria-disabled": String(!isEnabled), onclick: isEnabled && onclick },
    content,
  );
}

function toFields(period, zone) {
  const { from = "", to = "" } = period ? periodParameters(period, zone) : {};
  const [date, time] = [(text) => text.slice(0, 10), (text) => text.slice(11, 16)];
  return { fromDate: date(from), fromTime: time(from), toDate: date(to), toTime: time(to) };
}

function dateForm(picker, zone) {
  const input = (name, label, attributes) =>
    h("input", {
      "aria-label": label,
      value: picker.fields[name],
      oninput: ({ target }) => picker.set({ fields: { ...picker.fields, [name]: target.value } }),
      ...attributes,
    });
  const bound = (name, label) =>
    h(
      "div",
      { class: "bound" },
      h("strong", {}, label),
      input(`${name}Date`, `${label} date`, {
        type: "date",
        required: true,
        min: FIRST_DATE,
        max: LAST_DATE,
      }),
      input(`${name}Time`, `${label} time`, { type: "time" }),
    );

  function close(form) {
    form.closest(".history").querySelector(".dates").focus();
    picker.set({ fields: null });
  }

  function onSubmit(form) {
    const { fields } = picker;
    const text = (name) => [fields[`${name}Date`], fields[`${name}Time`]].filter(Boolean).join("T");
    const { period, problem } = readSelection({ from: text("from"), to: text("to") }, zone);
    if (problem) throw new Error(problem);
    showPeriod(period, zone);
    close(form);
  }

  const onkeydown = ({ key, currentTarget }) => key === "Escape" && close(currentTarget);
  return asyncForm(
    { key: "dates", class: "date-form", "aria-label": "Dates", onSubmit, onkeydown },
    bound("from", "From"),
    bound("to", "To"),
    h("button", { class: "primary" }, "Show"),
    h("small", {}, "Leave the times empty for whole days."),
  );
}
