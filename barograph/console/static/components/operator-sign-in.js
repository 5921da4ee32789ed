// Tells someone who is not an operator how to become one, and takes the token.

import { signInWithToken } from "../store/session.js";
import { me, state } from "../store/state.js";
import { h } from "../ui/dom.js";
import { copyableCommand } from "./copy.js";
import { signInButton, tokenForm } from "./sign-in.js";
import { hiddenKeyOwner } from "./station-keys.js";

const DEFAULT_NAME = "admin";

export function operatorSignIn() {
  const keyOwner = hiddenKeyOwner();
  // With the same name, the user keeps their account, and gets back a key that their lapsed session had.
  const name = tokenName(me()?.id ?? keyOwner) ?? DEFAULT_NAME;
  return [
    h(
      "p",
      {},
      h(
        "strong",
        {},
        keyOwner
          ? "Your session has ended. Sign in again as the same user to see the station’s key."
          : `Only an operator can add a station${me() ? ", and you are not one" : ""}.`,
      ),
      " Leave the server running, and run this in another terminal on its computer. It prints a token that ",
      `makes you an operator for an hour, as the user “${name}”.`,
    ),
    copyableCommand("the token command", "barograph", "token", "--sub", name, "--scope", "admin"),
    tokenForm("operator-token", "Paste the token here", signInAsOperator),
    state.setup.hasProvider &&
      !me() &&
      h(
        "p",
        { class: "row wrap" },
        "If your account is an operator’s, you need no token.",
        signInButton("Sign in with your provider", { prefersProvider: true, class: "button" }),
      ),
  ];
}

/** Returns the user's name in `barograph token`. A provider's user, whose id has a tilde, has none. */
function tokenName(userId) {
  return userId?.match(/^user:([^~].*)/)?.[1];
}

async function signInAsOperator(token) {
  await signInWithToken(token);
  if (!state.session.isOperator)
    throw new Error("That token is not an operator’s. Run the command with “--scope admin”.");
}
