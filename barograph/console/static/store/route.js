// The route: the page that the URL's fragment names, such as `#/alerts` or `#/station/ID?sensor=pm25`.

import { update } from "./state.js";

/**
 * Returns the page's `name`, its `argument`, the `path` that holds both, and the URL's `parameters`. The name
 * is null if the argument is not valid URL encoding.
 */
export function route() {
  const [, path, search] = location.hash.match(/^([^?]*)(.*)$/);
  const [, name = "", argument = ""] = path.split("/");
  const parameters = new URLSearchParams(search);
  try {
    return { name, argument: decodeURIComponent(argument), path, parameters };
  } catch {
    return { name: null, argument: "", path, parameters };
  }
}

/** Returns the URL of a page. Parameters that are null or undefined are left out. */
export function href(name, argument = "", parameters = {}) {
  const search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null));
  const path = [name, encodeURIComponent(argument)].filter(Boolean).join("/");
  // A URL's fragment may hold colons and commas, and ids and times are easier to read with them.
  return `#/${path}${search.size > 0 ? `?${search}` : ""}`.replaceAll("%3A", ":").replaceAll("%2C", ",");
}

/** Changes some parameters of the page's URL. With `replace`, the Back button skips the previous values. */
export function setParameters(changes, { replace = false } = {}) {
  const { name, argument, parameters } = route();
  const url = href(name, argument, { ...Object.fromEntries(parameters), ...changes });
  history[replace ? "replaceState" : "pushState"](null, "", url);
  update();
}

addEventListener("hashchange", () => update());
