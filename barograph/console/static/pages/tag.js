// The page of one tag, with everyone's posts that have it.

import { normalizeTag } from "../components/post-text.js";
import { POST_PAGE_FIELDS, postList, POSTS_OPTIONS } from "../components/posts.js";
import { trendingTagsCard } from "../components/trends.js";
import { pagedQuery } from "../store/queries.js";
import { h } from "../ui/dom.js";
import { card, page, stack } from "../ui/layout.js";
import { notFoundPage } from "./not-found.js";

const POSTS_QUERY = `query TagPosts($tag: String!, $after: String) {
  posts(tag: $tag, after: $after) { ${POST_PAGE_FIELDS} }
}`;

export function tagPage(word) {
  const tag = normalizeTag(word);
  const posts = pagedQuery(POSTS_QUERY, { tag }, ({ posts }) => posts, POSTS_OPTIONS);
  if (posts.error?.code === "BAD_USER_INPUT") return notFoundPage(posts.error.message);
  return page(
    `#${tag}`,
    "Everyone’s reports with this tag, newest first.",
    h(
      "div",
      { class: "with-sidebar" },
      card("Reports", postList(posts, "No report has this tag.")),
      stack(trendingTagsCard()),
    ),
  );
}
