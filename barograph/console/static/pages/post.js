// The page of one post, whose address can be passed on to anyone.

import { POST_FIELDS, postItem, POSTS_OPTIONS } from "../components/posts.js";
import { query } from "../store/queries.js";
import { href } from "../store/route.js";
import { h } from "../ui/dom.js";
import { page } from "../ui/layout.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";

const POST_QUERY = `query Post($id: ID!) { post(id: $id) { ${POST_FIELDS} } }`;

export function postPage(id) {
  const content = whenLoaded(query(POST_QUERY, { id }, POSTS_OPTIONS), ({ post }) =>
    post && !post.isDeleted
      ? postItem(post, { isAlone: true })
      : emptyMessage("There is no such report. It may have been deleted."),
  );
  return h(
    "div",
    { class: "reading-column" },
    page(
      "Report",
      "Reports are public.",
      h("div", { class: "card" }, content),
      h("p", {}, h("a", { href: href("feed") }, "See the latest reports")),
    ),
  );
}
