// The prompt that an anonymous visitor sees in place of a component that needs a signed-in user.

import { signInToDemo } from "../api/demo.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";

/** `demo` is null outside demo mode. An interactive demo lets a visitor sign in with one click. */
export function signInPrompt(reason, { demo }) {
  const signInButton = demo?.isInteractive
    ? asyncButton("Sign in to the demo", signInToDemo, { class: "primary" })
    : h("a", { class: "button primary", href: "#/account" }, "Sign in");
  return h("div", { class: "empty" }, h("p", {}, reason), signInButton);
}
