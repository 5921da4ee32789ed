// The page of one author, with their followers' count, the button to follow them, and their posts.

import { avatar, followButton, POST_PAGE_FIELDS, postList, POSTS_OPTIONS } from "../components/posts.js";
import { signInButton } from "../components/sign-in.js";
import { pagedQuery, query } from "../store/queries.js";
import { href } from "../store/route.js";
import { me } from "../store/state.js";
import { h } from "../ui/dom.js";
import { displayName } from "../ui/labels.js";
import { card, page, setTitle, stack } from "../ui/layout.js";
import { whenLoaded } from "../ui/states.js";
import { formatNumber } from "../ui/units.js";
import { notFoundPage } from "./not-found.js";

const PROFILE_FIELDS = "id name followerCount followedByMe";
const POSTS_FIELDS = `posts(after: $after) { ${POST_PAGE_FIELDS} }`;
const QUERIES = {
  profile: `query Author($id: ID!) { user(id: $id) { ${PROFILE_FIELDS} } }`,
  posts: `query AuthorPosts($id: ID!, $after: String) { user(id: $id) { ${POSTS_FIELDS} } }`,
};
// `user` with the caller's own id would recreate an account that was deleted on another device.
const OWN_QUERIES = {
  profile: `query OwnProfile { user: me(create: false) { ${PROFILE_FIELDS} } }`,
  posts: `query OwnPosts($after: String) { user: me(create: false) { ${POSTS_FIELDS} } }`,
};

export function authorPage(key) {
  const id = key.startsWith("user:") ? key : `user:${key}`;
  const isOwn = id === me()?.id;
  const [queries, variables] = isOwn ? [OWN_QUERIES, {}] : [QUERIES, { id }];
  const profile = query(queries.profile, variables, POSTS_OPTIONS);
  const posts = pagedQuery(queries.posts, variables, ({ user }) => user?.posts, POSTS_OPTIONS);
  if (!profile.data) return h("div", { class: "reading-column" }, page("Spotter", "", whenLoaded(profile)));
  return whenLoaded(profile, ({ user }) => {
    if (!user) return notFoundPage("There is no such spotter. The account may have been deleted.");
    const emptyText = `${isOwn ? "You have" : "This spotter has"} not posted a report yet.`;
    setTitle(displayName(user));
    return h(
      "div",
      { class: "reading-column" },
      stack(heading(user, isOwn), card("Reports", postList(posts, emptyText, { hasFollow: false }))),
    );
  });
}

function heading(user, isOwn) {
  const count = user.followerCount;
  return h(
    "div",
    { class: "row wrap author-heading" },
    avatar(user),
    h(
      "div",
      {},
      h("h1", {}, h("bdi", {}, displayName(user))),
      h("p", { class: "muted" }, `${formatNumber(count)} ${count === 1 ? "follower" : "followers"}`),
    ),
    isOwn && h("a", { class: "button", href: href("account") }, "Change your name"),
    me() ? followButton(user) : signInButton("Sign in to follow"),
  );
}
