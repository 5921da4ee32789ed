// The page for a URL that matches no route or no location.

import { h } from "../ui/dom.js";
import { page } from "../ui/layout.js";

export function notFoundPage() {
  return page("Not found", [
    "There is nothing at this address. Search above, or ",
    h("a", { href: "#/" }, "start again"),
    ".",
  ]);
}
