// The sign-in button, the form for a token, and the prompt that a visitor sees in place of a component that
// needs a signed-in user.

import { href, route } from "../store/route.js";
import { providerSignInUrl, signInToDemo } from "../store/session.js";
import { state } from "../store/state.js";
import { asyncButton, singleFieldForm } from "../ui/controls.js";
import { h } from "../ui/dom.js";

/**
 * An interactive demo signs a visitor in with one click. Otherwise the button opens the sign-in page or, with
 * `prefersProvider`, the OpenID provider if there is one. Both return to the current page.
 */
export function signInButton(label, { prefersProvider, ...attributes } = {}) {
  if (state.demo?.isInteractive) return asyncButton(label, signInToDemo, { class: "primary", ...attributes });
  const url = prefersProvider && state.setup.hasProvider ? providerSignInUrl() : signInPageHref();
  return h("a", { class: "button primary", href: url, ...attributes }, label);
}

export function signInPageHref() {
  return route().name === "account" ? location.hash : href("account", "", { next: location.hash || "#/" });
}

export function tokenForm(id, label, submit) {
  const input = { id, type: "password", autocomplete: "off", required: true, maxlength: 16_384 };
  return singleFieldForm(label, input, "Use token", submit);
}

export function signInPrompt(reason) {
  const label = state.demo?.isInteractive ? "Sign in to the demo" : "Sign in";
  return h("div", { class: "empty" }, h("p", {}, reason), signInButton(label));
}
