// Components for posts, the short weather reports that users write: a single post with its like, follow and
// delete buttons, a paginated list, and the form for a new post.

import { request } from "../api/graphql.js";
import { asyncButton, asyncHandler, toggleButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { displayName } from "../ui/labels.js";
import { locationLink } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";
import { MINUTE, runEvery, timeAgo } from "../ui/time.js";

export const POST_FIELDS = `id text createdAt editedAt likeCount likedByMe location { id name }
  author { id name followedByMe } sharing { text author { id name } }`;

const LIKE_POST = "mutation Like($id: ID!, $like: Boolean!) { likePost(id: $id, like: $like) { likeCount } }";
const FOLLOW_USER =
  "mutation Follow($id: ID!, $follow: Boolean!) { follow(userId: $id, follow: $follow) { id } }";
const DELETE_POST = "mutation DeletePost($id: ID!) { deletePost(id: $id) }";

/**
 * Dispatches `change` with `{ id, follow }`, so that all of an author's follow buttons on the page stay in
 * sync.
 */
export const followEvents = new EventTarget();

/**
 * One post. `me` is the signed-in user, if any, and an operator is an administrator, who may delete any post.
 * Aborting `signal` stops the post's timer and listeners.
 */
export function postItem(post, { me, isOperator, signal }) {
  const { author, sharing: sharedPost } = post;
  const isOwn = Boolean(me) && author?.id === me.id;
  const age = h("time", { datetime: post.createdAt });
  runEvery(MINUTE, signal, () => (age.textContent = timeAgo(post.createdAt)));
  const byline = h(
    "small",
    {},
    age,
    post.location && [" in ", locationLink(post.location)],
    post.editedAt && ", edited",
  );
  const element = h(
    "article",
    { class: "post" },
    // Show the author's initial, because loading an avatar image would reveal the reader to another site.
    h("span", { class: "avatar", "aria-hidden": "true" }, [...displayName(author)][0].toUpperCase()),
    h(
      "div",
      {},
      h("p", {}, h("strong", {}, h("bdi", {}, displayName(author))), " ", byline),
      postText(post),
      sharedPost && h("blockquote", {}, h("bdi", {}, displayName(sharedPost.author)), postText(sharedPost)),
      h(
        "div",
        { class: "row" },
        likeButton(post, me),
        me && author && !isOwn && followButton(author, signal),
        (isOwn || isOperator) && asyncButton("Delete", remove, { class: "plain" }),
      ),
    ),
  );

  async function remove() {
    if (!confirm("Permanently delete this report?")) return;
    await request(DELETE_POST, { id: post.id });
    // The focused button is about to disappear, so the focus moves to the surrounding view.
    element.closest(".async-view").focus({ preventScroll: true });
    element.remove();
  }

  return element;
}

function postText(post) {
  return h("p", { class: "prose", dir: "auto" }, post.text);
}

function likeButton({ id, likeCount, likedByMe }, me) {
  return toggleButton({
    class: "plain like",
    disabled: !me,
    isOn: likedByMe,
    label: () => [icon("heart"), h("span", { class: "visually-hidden" }, "Like"), likeCount],
    async onToggle(like) {
      ({ likeCount } = (await request(LIKE_POST, { id, like })).likePost);
    },
  });
}

function followButton({ id, followedByMe }, signal) {
  const button = toggleButton({
    class: "plain",
    isOn: Boolean(followedByMe),
    label: (isOn) => (isOn ? "Following" : "Follow"),
    async onToggle(follow) {
      await request(FOLLOW_USER, { id, follow });
      followEvents.dispatchEvent(new CustomEvent("change", { detail: { id, follow } }));
    },
  });
  followEvents.addEventListener(
    "change",
    ({ detail }) => detail.id === id && button.setPressed(detail.follow),
    {
      signal,
    },
  );
  return button;
}

export const POST_PAGE_FIELDS = `nodes { ${POST_FIELDS} } pageInfo { hasNextPage endCursor }`;

/**
 * A list of posts with a "Show older" button. `fetchPage(after)` must resolve to a `PostConnection`, and
 * `app` provides the options of `postItem`.
 */
export function postList(fetchPage, app, emptyText) {
  const list = asyncView({
    signal: app.signal,
    load: () => fetchPage(null),
    render: (page, signal) => (page.nodes.length > 0 ? renderPage(page, signal) : emptyMessage(emptyText)),
  });

  function renderPage({ nodes, pageInfo }, signal) {
    const moreButton = asyncButton("Show older", async () => {
      const older = renderPage(await fetchPage(pageInfo.endCursor), signal);
      list.focus({ preventScroll: true });
      moreRow.replaceWith(...older);
    });
    const moreRow = h("p", { class: "more" }, moreButton);
    return [
      ...nodes.map((post) => postItem(post, { ...app, signal })),
      ...(pageInfo.hasNextPage ? [moreRow] : []),
    ];
  }

  return list;
}

const CREATE_POST = `mutation CreatePost($text: String!, $locationId: ID) {
  createPost(text: $text, locationId: $locationId) { id }
}`;
const MAX_POST_LENGTH = 500;

export function postComposer({ location, onPosted }) {
  const where = !location ? "" : location.kind === "POINT" ? " here" : ` in ${location.name}`;
  const placeholder = `What is the weather doing${where}? Add #tags.`;
  const textarea = h("textarea", {
    rows: 2,
    required: true,
    dir: "auto",
    placeholder,
    "aria-label": "Your report",
  });
  const counter = h("small", {});
  const errorMessage = h("p", { class: "error-message", role: "alert" });

  function updateCounter() {
    // Count code points, as the server does. A string's `length` would count an emoji twice.
    const remaining = MAX_POST_LENGTH - [...textarea.value].length;
    counter.textContent = remaining < 0 ? `${-remaining} too many` : `${remaining} left`;
    textarea.setCustomValidity(remaining < 0 ? `A report has at most ${MAX_POST_LENGTH} characters.` : "");
    errorMessage.textContent = "";
  }

  async function submit() {
    await request(CREATE_POST, { text: textarea.value, locationId: location?.id });
    textarea.value = "";
    updateCounter();
    await onPosted();
  }

  textarea.oninput = updateCounter;
  updateCounter();
  return h(
    "form",
    {
      class: "composer",
      onsubmit: asyncHandler(submit, (error) => (errorMessage.textContent = error.message)),
    },
    textarea,
    location?.kind === "POINT" &&
      h("small", {}, "Anyone can read your report, and see this point’s coordinates."),
    errorMessage,
    h("div", { class: "space-between" }, counter, h("button", { class: "primary" }, "Post")),
  );
}
