// Generic form controls: buttons and forms that run an asynchronous action, and a segmented control.

import { viewState } from "../store/resources.js";
import { toastError } from "../store/toasts.js";
import { h } from "./dom.js";

/**
 * Wraps an async `action` as an event listener that reports errors, and ignores events while the action is
 * running. It marks the control with `aria-busy`, because `disabled` would make it lose focus.
 */
function asyncHandler(action, onError = toastError) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await action(control);
    } catch (error) {
      onError(error);
    } finally {
      control.ariaBusy = null;
    }
  };
}

export function asyncButton(label, action, attributes = {}) {
  return h("button", { type: "button", onclick: asyncHandler(action), ...attributes }, label);
}

/** A button that asks a `question` before it runs `action`. `name` says what it acts on, for screen readers. */
export function confirmButton({ label, name, question, className = "plain" }, action) {
  return asyncButton(label, () => confirm(question) && action(), {
    class: className,
    "aria-label": `${label} ${name}`,
  });
}

/** A button that shows `isOn`. Pressing it calls `onToggle` with the other state. */
export function toggleButton(label, { isOn, onToggle, ...attributes }) {
  return asyncButton(label, () => onToggle(!isOn), { "aria-pressed": String(Boolean(isOn)), ...attributes });
}

/**
 * A form that calls `onSubmit(formElement)`, and shows the error that it throws until the next input. `key`
 * must be unique on the page.
 */
export function asyncForm({ key, onSubmit, ...attributes }, ...content) {
  const form = viewState(`form ${key}`, { error: null });
  const clearError = () => form.set({ error: null });

  function submit(element) {
    clearError();
    return onSubmit(element);
  }

  return h(
    "form",
    {
      key,
      onsubmit: asyncHandler(submit, (error) => form.set({ error })),
      oninput: clearError,
      ...attributes,
    },
    content,
    h("p", { class: "error-message", role: "alert" }, form.error?.message),
  );
}

/** A form of one input, given by its attributes. `submit` is called with the trimmed text. */
export function singleFieldForm(label, input, buttonLabel, submit, buttonClass = "primary") {
  return asyncForm(
    { key: input.id, class: "field", onSubmit: (form) => submit(form.querySelector("input").value.trim()) },
    h("label", { for: input.id }, label),
    h("div", { class: "row" }, h("input", input), h("button", { class: buttonClass }, buttonLabel)),
  );
}

/**
 * Lets the user pick one of a few values. `options` maps each value to its label. The control is made of
 * radio buttons so that the arrow keys work.
 */
export function segmentedControl({ name, label, options, selected, onChange }) {
  const radios = Object.entries(options).map(([value, text]) => {
    const radio = h("input", {
      type: "radio",
      name,
      checked: value === selected,
      onchange: () => onChange(value),
    });
    return h("label", {}, radio, h("span", {}, text));
  });
  return h("div", { class: "segmented-control", role: "radiogroup", "aria-label": label }, radios);
}

/** As `segmentedControl`, for values that may need several lines. `options` is a list of `[value, label]`. */
export function chipChoice({ name, label, options, selected, onChange, ...attributes }) {
  const chip = ([value, text]) =>
    h(
      "label",
      { key: value },
      h("input", { type: "radio", name, checked: value === selected, onchange: () => onChange(value) }),
      text,
    );
  return h(
    "div",
    { class: "chips", role: "radiogroup", "aria-label": label, ...attributes },
    options.map(chip),
  );
}

/** A drop-down menu. `options` is a list of `[value, label]`. */
export function selectMenu({ options, selected, onChange, ...attributes }) {
  return h(
    "select",
    { value: selected, onchange: ({ target }) => onChange(target.value), ...attributes },
    options.map(([value, label]) => h("option", { key: value, value }, label)),
  );
}
