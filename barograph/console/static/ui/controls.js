// Generic form controls: buttons that run an asynchronous action, and a segmented control.

import { h, setChildren } from "./dom.js";
import { toastError } from "./toasts.js";

/**
 * Wraps an async `action` as an event listener that reports errors, and ignores events while the action is
 * running. It marks the control with `aria-busy`, because `disabled` would make it lose focus.
 */
export function asyncHandler(action, onError = toastError) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await action();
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

/**
 * A button that changes state only after `onToggle(isOn)` succeeds, or when its `setPressed(isOn)` method is
 * called. `label(isOn)` returns the button's content.
 */
export function toggleButton({ isOn, label, onToggle, ...attributes }) {
  async function flip() {
    const nextState = button.ariaPressed !== "true";
    await onToggle(nextState);
    button.setPressed(nextState);
  }
  const button = asyncButton(null, flip, attributes);
  button.setPressed = (state) => {
    setChildren(button, label(state)).ariaPressed = String(state);
  };
  button.setPressed(isOn);
  return button;
}

/**
 * Lets the user pick one of a few values. `options` maps each value to its label. The control is made of
 * radio buttons so that the arrow keys work.
 */
export function segmentedControl({ name, label, options, selected, onChange }) {
  const radios = Object.entries(options).map(([value, text]) => {
    const state = { id: `${name}-${value}`, name, checked: value === selected };
    const radio = h("input", { type: "radio", ...state, onchange: () => onChange(value) });
    return h("label", {}, radio, h("span", {}, text));
  });
  return h("div", { class: "segmented-control", role: "radiogroup", "aria-label": label }, radios);
}
