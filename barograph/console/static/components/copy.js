// Values and shell commands with a button that copies them.

import { viewState } from "../store/resources.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { command } from "../ui/layout.js";
import { SECOND } from "../ui/time.js";

const CONFIRMATION_MS = 2 * SECOND;

/** `name` says what is copied, such as "the key", and must be unique on the page. */
export function copyable(name, text, tag = "code") {
  return withCopyButton(name, h(tag, {}, text));
}

export function copyableCommand(name, ...words) {
  return withCopyButton(name, command(...words));
}

function withCopyButton(name, element) {
  const last = viewState("last copied", { name: null, timer: null });
  const isCopied = last.name === name;

  async function copy(button) {
    await writeClipboard(button.previousSibling.textContent);
    clearTimeout(last.timer);
    last.set({ name, timer: setTimeout(() => last.set({ name: null }), CONFIRMATION_MS) });
  }

  return h(
    "div",
    { class: "copyable" },
    element,
    asyncButton(isCopied ? "Copied" : "Copy", copy, { "aria-label": `Copy ${name}` }),
    h("span", { class: "visually-hidden", role: "status" }, isCopied && `Copied ${name}`),
  );
}

async function writeClipboard(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Browsers offer `navigator.clipboard` only on HTTPS and localhost, and the user may also deny it.
    copySelection(text);
  }
}

function copySelection(text) {
  const focused = document.activeElement;
  const field = Object.assign(document.createElement("textarea"), { value: text, readOnly: true });
  field.className = "copy-source visually-hidden";
  document.body.append(field);
  field.select();
  const isCopied = document.execCommand("copy");
  field.remove();
  focused.focus({ preventScroll: true });
  if (!isCopied)
    throw new Error("This browser does not allow copying. Select the text and copy it yourself.");
}
