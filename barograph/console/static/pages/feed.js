// The feed page. It shows the user's feed beside recent posts from trending locations, where the user can
// find people to follow. The interface calls a post a "report", and its author a "spotter".

import { request } from "../api/graphql.js";
import { followEvents, POST_FIELDS, POST_PAGE_FIELDS, postComposer, postList } from "../components/posts.js";
import { signInPrompt } from "../components/sign-in-prompt.js";
import { trendingTagsCard } from "../components/trends.js";
import { card, columns, page, stack } from "../ui/layout.js";

const FEED_QUERY = `query Feed($after: String) { feed(after: $after) { ${POST_PAGE_FIELDS} } }`;
const TRENDING_POSTS_QUERY = `query TrendingReports {
  trendingLocations(k: 8, last: { length: 7, unit: DAYS }) {
    location { posts(first: 3) { nodes { ${POST_FIELDS} } } }
  }
}`;
const MAX_TRENDING_POSTS = 8;

/** `app.me` is the signed-in user, if any, and `app.signal` aborts when the user leaves the page. */
export function feedPage(app) {
  const feed = app.me ? userFeed(app) : signInPrompt("Post what you see, and follow other spotters.", app);
  const trendingPosts = postList(
    () => fetchTrendingPosts(app.signal),
    app,
    "Nobody has reported from a trending place yet.",
  );
  return page(
    "Feed",
    "Reports from storm spotters.",
    columns(
      stack(card("Your feed", feed)),
      stack(card("From trending places", trendingPosts), trendingTagsCard(app)),
    ),
  );
}

function userFeed(app) {
  const { signal } = app;
  const fetchPage = async (after) => (await request(FEED_QUERY, { after }, { signal })).feed;
  const list = postList(fetchPage, app, "Your reports, and those of spotters you follow, will show here.");
  // Following or unfollowing someone changes the feed.
  followEvents.addEventListener("change", list.reload, { signal });
  return [postComposer({ onPosted: list.reload }), list];
}

async function fetchTrendingPosts(signal) {
  const { trendingLocations } = await request(TRENDING_POSTS_QUERY, {}, { signal });
  const posts = trendingLocations.flatMap(({ location }) => location?.posts.nodes ?? []);
  posts.sort((a, b) => Date.parse(b.createdAt) - Date.parse(a.createdAt));
  return { nodes: posts.slice(0, MAX_TRENDING_POSTS), pageInfo: { hasNextPage: false } };
}
