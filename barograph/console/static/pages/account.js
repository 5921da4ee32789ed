// The account page. It offers the ways to sign in, or lets a signed-in user change their display name and
// sign out.

import { notifyCredentialsChanged } from "../api/credentials.js";
import { request } from "../api/graphql.js";
import { providerSignInUrl, signInWithToken, signOut } from "../api/session.js";
import { signInPrompt } from "../components/sign-in-prompt.js";
import { asyncButton, asyncHandler } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { card, page, stack } from "../ui/layout.js";
import { toast } from "../ui/toasts.js";

const RENAME_USER = "mutation Rename($name: String) { updateProfile(name: $name) { id } }";

/** `app.me` is the signed-in user, if any. An operator is an administrator. */
export function accountPage(app) {
  return h("div", { class: "narrow" }, app.me ? profileView(app) : signInView(app));
}

function signInView(app) {
  // `demo` is set only on a demo server, which is interactive if it lets this visitor make changes.
  // `setup.hasProvider` is true if the server offers sign-in through an OpenID Connect provider.
  const { demo, setup } = app;
  const providerLink = h(
    "a",
    { class: "button primary", href: providerSignInUrl() },
    "Sign in with your provider",
  );
  const inputAttributes = {
    id: "token",
    type: "password",
    autocomplete: "off",
    required: true,
    maxlength: 16_384,
  };
  const tokenSection = stack(
    h(
      "p",
      { class: "muted" },
      "To get a token, run this command on the server. Add ",
      h("code", {}, "--scope admin"),
      " for an operator’s token.",
    ),
    h("pre", {}, "barograph token --sub NAME"),
    singleFieldForm("Access token", inputAttributes, "Use token", signInWithToken),
    h("small", {}, "The token is stored for this tab only."),
  );
  return page(
    "Sign in",
    "To save places, get alerts and post reports.",
    demo?.isInteractive &&
      card(
        "In the demo",
        signInPrompt("Sign in with one click as a demo visitor, with operator rights.", app),
      ),
    setup.hasProvider && card("With your account", providerLink),
    card("With a token", tokenSection),
  );
}

function profileView({ me, isOperator }) {
  async function rename(name) {
    await request(RENAME_USER, { name: name || null });
    toast("Your name is saved.", { key: "renamed" });
    notifyCredentialsChanged();
  }

  const inputAttributes = { id: "name", value: me.name, maxlength: 100, autocomplete: "name" };
  return page(
    "Account",
    `Signed in as ${me.id}${isOperator ? ", an operator" : ""}.`,
    card("Profile", singleFieldForm("Name, as others see it", inputAttributes, "Save", rename)),
    h("p", {}, asyncButton("Sign out", signOut, { id: "sign-out" })),
  );
}

function singleFieldForm(label, attributes, buttonLabel, submit) {
  const input = h("input", attributes);
  const errorMessage = h("p", { class: "error-message", role: "alert" });
  const onsubmit = asyncHandler(
    () => submit(input.value.trim()),
    (error) => (errorMessage.textContent = error.message),
  );
  const row = h(
    "div",
    { class: "row" },
    input,
    h("button", { id: `${attributes.id}-submit`, class: "primary" }, buttonLabel),
  );
  return h(
    "form",
    { class: "field", onsubmit },
    h("label", { for: attributes.id }, label),
    row,
    errorMessage,
  );
}
