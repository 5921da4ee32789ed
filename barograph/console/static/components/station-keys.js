// The key of the station that an operator is setting up, and the button that replaces a lost key.
//
// The API returns a key only once. It is therefore kept among the tab's choices, which survive a reload and a
// visit to the sign-in provider, until the operator hides it or signs out.

import { request } from "../api/graphql.js";
import { mutate } from "../store/queries.js";
import { choice, choose, me, onUpdate, state } from "../store/state.js";
import { asyncButton } from "../ui/controls.js";

const CHOICE = "issued station key";
// Any further field could fail, and the key would be lost with the response.
const REGISTER = `mutation RegisterStation($input: StationInput!) {
  issued: registerStation(input: $input) { key station { code name } }
}`;
const ROTATE = `mutation RotateStationKey($id: ID!) {
  issued: rotateStationKey(id: $id) { key station { code name } }
}`;
const LAST_READING = "query LastReading($id: ID!) { station(id: $id) { current { time } } }";

/**
 * Returns `{ station, key, previousTime }`, or null unless the signed-in operator has been given a key in
 * this tab. `previousTime` is the time of the station's last reading before that, if it had one.
 */
export function issuedKey() {
  const issued = choice(CHOICE, null);
  return state.session.isOperator && issued?.ownerId === me().id ? issued : null;
}

/** Returns the id of the user whose session ended while this tab showed them a key, if there is one. */
export function hiddenKeyOwner() {
  return state.session.hasEnded ? choice(CHOICE, null)?.ownerId : undefined;
}

export function forgetKey() {
  choose(CHOICE, null);
}

export function registerStation(input) {
  return issueKey(REGISTER, { input });
}

/** A button that asks for confirmation, replaces the station's key, and then calls `onReplaced`. */
export function newKeyButton({ code, revoked }, onReplaced = () => {}) {
  async function replace() {
    const shownCode = issuedKey()?.station.code;
    const question = [
      `Make a new key for the station “${code}”?`,
      revoked ? "The station will no longer be revoked." : "Its current key will stop working at once.",
      shownCode && shownCode !== code && `The key of “${shownCode}” will not be shown again.`,
    ];
    if (!confirm(question.filter(Boolean).join(" "))) return;
    const { session } = state;
    const before = await request(LAST_READING, { id: code }, { session, partial: true });
    await issueKey(ROTATE, { id: code }, before.station?.current?.time).catch((error) => {
      if (error.code !== "UNREACHABLE") throw error;
      // The server may have replaced the key that is on the screen.
      if (shownCode === code) forgetKey();
      throw new Error(`${error.message} The old key may have stopped working, so ask for a new key again.`);
    });
    onReplaced();
  }

  return asyncButton("New key", replace, { "aria-label": `New key for ${code}` });
}

async function issueKey(mutation, variables, previousTime) {
  const ownerId = me().id;
  const { issued } = await mutate(mutation, variables, { changes: ["stations"] });
  choose(CHOICE, { ...issued, ownerId, previousTime });
}

// After a session has lapsed, the key is only hidden, so that its owner gets it back by signing in again.
onUpdate(() => {
  const issued = choice(CHOICE, null);
  if (issued && issued.ownerId !== me()?.id && !state.session.hasEnded) forgetKey();
});
