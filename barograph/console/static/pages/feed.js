// The feed page. It shows the user's feed beside everyone's latest posts, where they can find people to
// follow.

import { postComposer } from "../components/post-forms.js";
import { POST_PAGE_FIELDS, postList, POSTS_OPTIONS } from "../components/posts.js";
import { signInPrompt } from "../components/sign-in.js";
import { trendingTagsCard } from "../components/trends.js";
import { pagedQuery } from "../store/queries.js";
import { me } from "../store/state.js";
import { card, columns, page, stack } from "../ui/layout.js";

const FEED_QUERY = `query Feed($after: String) { feed(first: 10, after: $after) { ${POST_PAGE_FIELDS} } }`;
const LATEST_QUERY = `query LatestPosts($after: String) {
  posts(first: 10, after: $after) { ${POST_PAGE_FIELDS} }
}`;

export function feedPage() {
  const feed = me() ? userFeed() : signInPrompt("Post what you see, and follow other spotters.");
  const posts = pagedQuery(LATEST_QUERY, {}, ({ posts }) => posts, POSTS_OPTIONS);
  const latest = postList(posts, "Nobody has posted a report yet.", { list: "latest" });
  return page(
    "Feed",
    "Reports from storm spotters.",
    columns(stack(card("Your feed", feed), trendingTagsCard()), stack(card("Latest from everyone", latest))),
  );
}

function userFeed() {
  const posts = pagedQuery(FEED_QUERY, {}, ({ feed }) => feed, POSTS_OPTIONS);
  return [postComposer(), postList(posts, "Your reports, and those of spotters you follow, will show here.")];
}
