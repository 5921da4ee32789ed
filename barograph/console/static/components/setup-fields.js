// The sections, warnings and labelled fields of the longer forms.

import { selectMenu } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { notice } from "./missing-weather.js";

export function setupStep(title, ...content) {
  return h("section", { class: "setup-step", "aria-label": title }, h("h3", {}, title), content);
}

export function warning(title, text, ...more) {
  return notice("moderate", "warning", h("p", {}, h("strong", {}, title), " ", text), more);
}

/** Lays fields out side by side, or stacks them if the screen is too narrow. */
export function fieldRow(...fields) {
  return h("div", { class: "setup-fields" }, fields);
}

/** `control` must have an id. */
export function labelledField(label, control, ...notes) {
  return fieldAround(control.attributes.id, label, control, notes);
}

/** As `labelledField`, for `content` that has the control `id` somewhere inside. */
export function fieldAround(id, label, ...content) {
  return h("div", { key: id, class: "setup-field" }, h("label", { for: id }, label), content);
}

/** The attributes besides `label` and `note` are those of `selectMenu`. */
export function menuField({ label, note, ...menu }) {
  return labelledField(label, selectMenu(menu), note);
}

/** Returns an error for a form to show, and moves the focus to the field `id`, which caused it. */
export function fieldError(id, message) {
  document.getElementById(id)?.focus();
  return new Error(message);
}

/** A `problem` is shown in place of the `hint`. `onInput` is called with the new text. */
export function textField({ id, label, hint, problem, onInput, ...attributes }) {
  const input = h("input", {
    id,
    maxlength: 200,
    autocomplete: "off",
    autocapitalize: "none",
    spellcheck: "false",
    "aria-describedby": `${id}-note`,
    "aria-invalid": String(Boolean(problem)),
    oninput: ({ target }) => onInput(target.value),
    ...attributes,
  });
  const note = { id: `${id}-note`, class: problem && "error-message", "aria-live": "polite" };
  return labelledField(label, input, h("small", note, problem || hint));
}
