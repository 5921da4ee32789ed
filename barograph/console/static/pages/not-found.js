// The page for a URL that matches no route or no location.

import { h } from "../ui/dom.js";
import { page } from "../ui/layout.js";

/** `problem` is the server's explanation, if it gave one. */
export function notFoundPage(problem) {
  return page(
    "Not found",
    ["There is nothing at this address. Search above, or ", h("a", { href: "#/" }, "start again"), "."],
    problem && h("p", {}, problem),
  );
}
