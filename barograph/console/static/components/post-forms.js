// The forms that write, share and edit a post. What the user has entered is a draft, which all tabs share.

import { request } from "../api/graphql.js";
import { mutate } from "../store/queries.js";
import { href } from "../store/route.js";
import { draft, saveDraft } from "../store/state.js";
import { toast } from "../store/toasts.js";
import { asyncForm } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { hasText } from "./post-text.js";
import { locationPicker } from "./search.js";

const CREATE_POST = `mutation CreatePost($text: String!, $locationId: ID, $sharing: ID, $key: String) {
  createPost(text: $text, locationId: $locationId, sharing: $sharing, idempotencyKey: $key) { id }
}`;
const EDIT_POST = `mutation EditPost($id: ID!, $text: String!) {
  editPost(id: $id, text: $text) { id text tags editedAt }
}`;
const POST_BY_KEY = "query PostByKey($key: String!) { postByKey(idempotencyKey: $key) { id } }";
const MAX_POST_LENGTH = 500;
// This bounds what a paste can put into the browser's storage, and leaves room to shorten a long text.
const MAX_DRAFT_LENGTH = 10_000;

/** The form for a new post at `location`. Without one, the user may choose a place. */
export function postComposer(location) {
  const name = location ? `report at ${location.id}` : "report";
  const { text = "", place } = draft(name) ?? {};
  const where = !location ? "" : location.kind === "POINT" ? " here" : ` in ${location.name}`;
  return postForm(
    {
      name,
      label: "Your report",
      placeholder: `What is the weather doing${where}? Add #tags.`,
      text,
      submitLabel: "Post",
      onSubmit: () => publish(name, { locationId: (location ?? draft(name)?.place)?.id }),
    },
    !location && placeField(name, place),
    (location ?? place)?.kind === "POINT" &&
      h("small", {}, "Anyone can read your report, and see this point’s coordinates."),
  );
}

export function shareForm(post, onClose) {
  const name = `share of ${post.id}`;

  async function onSubmit() {
    // A share without a comment has nothing of its own to show, so the post that it shares is shared instead.
    const shared = hasText(post) ? post : (post.sharing ?? post);
    const { id } = await publish(name, { sharing: shared.id });
    toast(["You shared the report. ", h("a", { href: href("post", id) }, "Open")], { key: "shared" });
    onClose();
  }

  return postForm({
    name,
    label: "Your comment",
    placeholder: "Add a comment, if you like.",
    text: draft(name)?.text ?? "",
    submitLabel: "Share now",
    onSubmit,
    onClose,
  });
}

export function editForm(post, onClose) {
  const name = `edit of ${post.id}`;
  const currentText = () => draft(name)?.text ?? post.text;

  async function onSubmit() {
    const text = currentText();
    checkText(text, post.isShare);
    await mutate(EDIT_POST, { id: post.id, text }, { changes: ["posts"] });
    // The user may have typed more while the request was running.
    if (currentText() !== text) return;
    saveDraft(name, null);
    onClose();
  }

  const label = "Text of the report";
  return postForm({ name, label, text: currentText(), submitLabel: "Save", onSubmit, onClose });
}

/** A form with `onClose` was opened by a button, so it takes the focus and can be cancelled. */
function postForm({ name, label, placeholder, text, submitLabel, onSubmit, onClose }, ...fields) {
  const remaining = remainingCharacters(text);

  function cancel() {
    saveDraft(name, null);
    onClose();
  }

  return asyncForm(
    { key: name, class: "composer", onSubmit },
    h("textarea", {
      rows: 2,
      maxlength: MAX_DRAFT_LENGTH,
      dir: "auto",
      placeholder,
      "aria-label": label,
      value: text,
      oninput: ({ target }) => changeDraft(name, { text: target.value }),
      onmount: onClose && ((element) => element.focus()),
    }),
    fields,
    h(
      "div",
      { class: "row" },
      h(
        "small",
        { class: remaining < 0 ? "counter error-message" : "counter" },
        remaining < 0 ? `${-remaining} too many` : `${remaining} left`,
      ),
      onClose && h("button", { type: "button", onclick: cancel }, "Cancel"),
      h("button", { class: "primary" }, submitLabel),
    ),
  );
}

/** The search box stays beside the chosen place, so that it keeps the focus and can choose another. */
function placeField(draftName, place) {
  const id = "report-place";
  const onPick = ({ id, kind, name }) => changeDraft(draftName, { place: { id, kind, name } });

  function remove() {
    changeDraft(draftName, { place: null });
    document.getElementById(id).focus();
  }

  return h(
    "div",
    { class: "row wrap place-field" },
    locationPicker({ id, label: "Name a place", placeholder: "Name a place (optional)", onPick }),
    h(
      "span",
      { class: "chosen-place", role: "status" },
      place && [
        h("bdi", {}, place.name),
        h(
          "button",
          { type: "button", class: "plain", "aria-label": `Remove ${place.name}`, onclick: remove },
          "×",
        ),
      ],
    ),
  );
}

/** Counts code points, as the server does. A string's `length` would count an emoji twice. */
function remainingCharacters(text) {
  return MAX_POST_LENGTH - [...text].length;
}

function checkText(text, isShare) {
  if (remainingCharacters(text) < 0) throw new Error(`A report has at most ${MAX_POST_LENGTH} characters.`);
  if (!isShare && !hasText({ text })) throw new Error("Write something first.");
}

function changeDraft(name, changes) {
  const changed = { text: "", ...draft(name), ...changes };
  // An emptied form begins another post, which must not reuse the key of one that may have been sent.
  saveDraft(name, { ...changed, key: (changed.text && changed.key) || newIdempotencyKey() });
}

/** `crypto.randomUUID` is missing on a server that is reached by plain HTTP. */
function newIdempotencyKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** Creates the post of a draft. The draft's key makes another attempt safe after a lost response. */
async function publish(name, subject) {
  if (!draft(name)) changeDraft(name, {});
  const { text, key } = draft(name);
  checkText(text, Boolean(subject.sharing));
  // While a request runs, the user may begin another draft, or another user may sign in.
  const isSameDraft = () => draft(name)?.key === key;
  const renewKey = () => isSameDraft() && changeDraft(name, { key: null });
  try {
    const { createPost } = await mutate(CREATE_POST, { text, key, ...subject }, { changes: ["posts"] });
    if (isSameDraft() && draft(name).text === text) saveDraft(name, null);
    else renewKey();
    return createPost;
  } catch (error) {
    if (error.code === "UNREACHABLE") {
      error.message += " Your report may have arrived. If you send it again, it is still posted only once.";
    } else if (error.code === "NOT_FOUND") {
      // No post has this key now, so a new key cannot cause a duplicate.
      renewKey();
      error.message = subject.sharing
        ? "Nothing was shared, because the report or your earlier share of it has been deleted."
        : "Nothing was posted, because the place or your earlier copy of this report has been deleted.";
    } else if (error.code === "BAD_USER_INPUT" && (await request(POST_BY_KEY, { key })).postByKey) {
      renewKey();
      error.message = "This was already posted before you changed it. Send it again to add a second report.";
    }
    throw error;
  }
}
