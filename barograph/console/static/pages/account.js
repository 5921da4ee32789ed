// The account page. It offers the ways to sign in, or lets a signed-in user change their display name, sign
// out or delete their account.

import { signInPrompt, tokenForm } from "../components/sign-in.js";
import { mutate } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { route } from "../store/route.js";
import { deleteAccount, providerSignInUrl, signInWithToken, signOut } from "../store/session.js";
import { draft, me, saveDraft, state } from "../store/state.js";
import { toast } from "../store/toasts.js";
import { asyncButton, singleFieldForm } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { card, page, stack } from "../ui/layout.js";

const RENAME_USER = "mutation Rename($name: String) { updateProfile(name: $name) { id name } }";
const CONFIRMATION = "delete";

export function accountPage() {
  // `next` is the page from which the user came to sign in.
  const next = route()
    .parameters.get("next")
    ?.match(/^#\/.*/)?.[0];
  if (me() && next) location.replace(next);
  return h("div", { key: me()?.id, class: "narrow" }, me() ? profileView() : signInView(next));
}

function signInView(next) {
  const { demo, setup } = state;
  const providerLink = h(
    "a",
    { class: "button primary", href: providerSignInUrl(next ?? "") },
    "Sign in with your provider",
  );
  const tokenSection = stack(
    h(
      "p",
      { class: "muted" },
      "To get a token, run this command on the server. Add ",
      h("code", {}, "--scope admin"),
      " for an operator’s token.",
    ),
    h("pre", {}, "barograph token --sub NAME"),
    tokenForm("token", "Access token", signInWithToken),
    h("small", {}, "The token is stored in this browser until you sign out or it expires."),
  );
  return page(
    "Sign in",
    "To save places, get alerts and post reports.",
    demo?.isInteractive &&
      card("In the demo", signInPrompt("Sign in with one click as a demo visitor, with operator rights.")),
    setup.hasProvider && card("With your account", providerLink),
    card("With a token", tokenSection),
  );
}

function profileView() {
  async function rename(name) {
    await mutate(RENAME_USER, { name: name || null }, { changes: ["session"] });
    saveDraft("name", null);
    toast("Your name is saved.", { key: "renamed" });
  }

  const input = {
    id: "name",
    maxlength: 100,
    autocomplete: "name",
    value: draft("name") ?? me().name,
    oninput: ({ target }) => saveDraft("name", target.value),
  };
  return page(
    "Account",
    `Signed in as ${me().id}${state.session.isOperator ? ", an operator" : ""}.`,
    card("Profile", singleFieldForm("Name, as others see it", input, "Save", rename)),
    h("p", {}, asyncButton("Sign out", signOut)),
    card("Delete your account", deletion()),
  );
}

function deletion() {
  const { isAsking, set } = viewState(`deletion of ${me().id}`, { isAsking: false });

  async function confirmDeletion(text) {
    if (text.toLowerCase() !== CONFIRMATION)
      throw new Error(`Nothing was deleted. Type “${CONFIRMATION}” first.`);
    await deleteAccount();
    toast("Your account has been deleted.", { key: "deleted" });
  }

  const input = {
    id: "confirmation",
    autocomplete: "off",
    maxlength: 20,
    onmount: (element) => element.focus(),
  };
  return stack(
    h(
      "p",
      { class: "muted" },
      "This deletes your profile, saved places, alert subscriptions, rules, watched areas and their ",
      "past alerts, channels, devices, webhooks, reports, likes and follows, and signs you out. ",
      "It cannot be undone.",
    ),
    isAsking &&
      singleFieldForm(
        `To confirm, type “${CONFIRMATION}”`,
        input,
        "Delete for good",
        confirmDeletion,
        "danger",
      ),
    h(
      "p",
      {},
      h("button", { onclick: () => set({ isAsking: !isAsking }) }, isAsking ? "Cancel" : "Delete account"),
    ),
  );
}
