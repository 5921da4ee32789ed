// Posts, the short weather reports that users write: one post with its buttons, and a paginated list. The
// interface calls a post a "report", and its author a "spotter".

import { changeEntities } from "../store/entities.js";
import { mutate } from "../store/queries.js";
import { viewState } from "../store/resources.js";
import { href, route } from "../store/route.js";
import { draft, me, saveDraft, state } from "../store/state.js";
import { asyncButton, toggleButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { displayName } from "../ui/labels.js";
import { locationLink } from "../ui/layout.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { DATE_FORMAT, formatTime, SECOND, TIME_FORMAT, timeAgo } from "../ui/time.js";
import { editForm, shareForm } from "./post-forms.js";
import { postText } from "./post-text.js";

const CONTENT_FIELDS = "id text tags isShare createdAt editedAt location { id name }";
export const POST_FIELDS = `${CONTENT_FIELDS} likeCount likedByMe author { id name followedByMe }
  sharing { ${CONTENT_FIELDS} author { id name } }`;
export const POST_PAGE_FIELDS = `nodes { ${POST_FIELDS} } pageInfo { hasNextPage endCursor }`;
/** The options of every query of posts. */
export const POSTS_OPTIONS = { topic: "posts", refreshMs: 10 * SECOND };

const LIKE_POST =
  "mutation Like($id: ID!, $like: Boolean!) { likePost(id: $id, like: $like) { id likeCount likedByMe } }";
const FOLLOW_USER = `mutation Follow($id: ID!, $follow: Boolean!) {
  follow(userId: $id, follow: $follow) { id followedByMe followerCount }
}`;
const DELETE_POST = "mutation DeletePost($id: ID!) { deletePost(id: $id) }";
const NO_FORM = { form: null, post: null, list: null, onClose: null };
const EXACT_TIME_FORMAT = { ...DATE_FORMAT, ...TIME_FORMAT, timeZoneName: "short" };

const changePosts = (mutation, variables) => mutate(mutation, variables, { changes: ["posts"] });

/**
 * A list of posts with a "Show older" button. `posts` is a resource from `pagedQuery`. `options` are those of
 * `postItem`.
 */
export function postList(posts, emptyText, { list = "", ...options } = {}) {
  const opened = openedForm();
  return whenLoaded(posts, ({ nodes, hasMore, showMore }) => {
    // New posts must not push out the one whose form the user is typing in.
    const isPushedOut = opened.list === list && !nodes.includes(opened.post);
    const shown = (isPushedOut ? [...nodes, opened.post] : nodes).filter(({ isDeleted }) => !isDeleted);
    return [
      shown.length > 0 ? shown.map((post) => postItem(post, { list, ...options })) : emptyMessage(emptyText),
      hasMore && h("p", { class: "more" }, asyncButton("Show older", showMore)),
    ];
  });
}

/**
 * On a page with several lists, `list` names the one that the post is in, so that a form opens in only one of
 * its copies. `hasFollow` is false where the page has its own button, and `isAlone` on the post's own page.
 */
export function postItem(post, { list = "", hasFollow = true, isAlone = false } = {}) {
  const { author } = post;
  const isOwn = Boolean(me()) && author?.id === me().id;
  const opened = openedForm();
  const form = opened.list === list && opened.post === post && opened.form;

  function formButton(label, thisForm, draftName) {
    const id = `${list}-${label}-${post.id}`;
    const onClose = () => {
      // The user may have opened another form while this one's request was running.
      if (opened.onClose !== onClose) return;
      opened.set(NO_FORM);
      document.getElementById(id)?.focus();
    };
    const onclick = () => opened.set(form === thisForm ? NO_FORM : { form: thisForm, post, list, onClose });
    const hasDraft = form !== thisForm && draft(`${draftName} of ${post.id}`)?.text;
    return h(
      "button",
      { id, class: "plain", "aria-expanded": String(form === thisForm), onclick },
      hasDraft ? `${label} (draft)` : label,
    );
  }

  return h(
    "article",
    { key: post.id, class: isAlone ? "post alone" : "post" },
    avatar(author),
    h(
      "div",
      {},
      byline(post, isAlone),
      form === editForm ? editForm(post, opened.onClose) : postText(post),
      post.isShare && sharedPost(post.sharing),
      h(
        "div",
        { class: "row wrap post-actions" },
        likeButton(post),
        me() && formButton("Share", shareForm, "share"),
        isOwn && formButton("Edit", editForm, "edit"),
        hasFollow && followButton(author, { class: "plain" }),
        (isOwn || state.session.isOperator) &&
          asyncButton("Delete", () => deletePost(post), { class: "plain" }),
      ),
      form === shareForm && shareForm(post, opened.onClose),
    ),
  );
}

/** A page has at most one open form that edits or shares a post. The others' text stays in their drafts. */
function openedForm() {
  return viewState(`post form of ${me()?.id} at ${route().path}`, NO_FORM);
}

/** Shows the user's initial, because loading an avatar image would reveal the reader to another site. */
export function avatar(user) {
  const [initial = "?"] = displayName(user).match(/[\p{L}\p{N}\p{S}]/u) ?? [];
  return h("span", { class: "avatar", "aria-hidden": "true" }, initial.toUpperCase());
}

/** Returns null unless the signed-in user can follow this one. */
export function followButton(user, attributes) {
  if (!me() || !user || user.id === me().id) return null;
  return toggleButton(user.followedByMe ? "Following" : "Follow", {
    isOn: user.followedByMe,
    onToggle: (follow) => changePosts(FOLLOW_USER, { id: user.id, follow }),
    ...attributes,
  });
}

function byline({ id, author, createdAt, editedAt, location }, isAlone) {
  const name = h("bdi", {}, displayName(author));
  const exactTime = formatTime(createdAt, undefined, EXACT_TIME_FORMAT);
  const time = h("time", { datetime: createdAt, title: exactTime }, isAlone ? exactTime : timeAgo(createdAt));
  return h(
    "p",
    { class: "byline" },
    h("strong", {}, author ? h("a", { href: href("author", author.id) }, name) : name),
    " ",
    h(
      "small",
      {},
      isAlone ? time : h("a", { class: "permalink", href: href("post", id) }, time),
      location && [" in ", h("bdi", {}, locationLink(location))],
      editedAt && ", edited",
    ),
  );
}

function sharedPost(post) {
  if (!post || post.isDeleted) {
    return h("blockquote", { class: "muted" }, "The shared report has been deleted.");
  }
  // Only one level of sharing is loaded. The shared post's own page shows the next.
  const further = post.isShare && h("a", { href: href("post", post.id) }, "See the report that this shares");
  return h("blockquote", {}, byline(post), postText(post), further && h("small", {}, further));
}

function likeButton({ id, likeCount, likedByMe }) {
  return toggleButton([icon("heart"), h("span", { class: "visually-hidden" }, "Like"), String(likeCount)], {
    class: "plain like",
    disabled: !me(),
    title: !me() && "Sign in to like a report",
    isOn: likedByMe,
    onToggle: (like) => changePosts(LIKE_POST, { id, like }),
  });
}

async function deletePost({ id }) {
  if (!confirm("Permanently delete this report?")) return;
  await changePosts(DELETE_POST, { id }).catch((error) => {
    // Someone else, or an earlier attempt whose response was lost, has deleted it already.
    if (error.code !== "NOT_FOUND") throw error;
  });
  saveDraft(`edit of ${id}`, null);
  changeEntities({ id, isDeleted: true });
}
