// Layout primitives that all pages share: headings, cards, columns, tables, badges, commands and
// links.

import { href } from "../store/route.js";
import { h } from "./dom.js";

export function setTitle(title) {
  document.title = `${title} · Barograph`;
}

export function page(title, subtitle, ...content) {
  setTitle(title);
  const heading = h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, subtitle));
  return stack(heading, content);
}

/** As `page`, with buttons beside the heading. */
export function pageWithActions(title, subtitle, actions, ...content) {
  return stack(
    h(
      "div",
      { class: "space-between wrap" },
      page(title, subtitle),
      h("div", { class: "row wrap" }, actions),
    ),
    content,
  );
}

export function card(title, content, headerExtra) {
  const head = h("div", { class: "card-head" }, h("h2", {}, title), headerExtra);
  return h("section", { key: title, class: "card", "aria-label": title }, head, content);
}

export function stack(...content) {
  return h("div", { class: "stack" }, content);
}

/** Lays its children out side by side, or stacks them if the screen is too narrow. */
export function columns(...content) {
  return h("div", { class: "columns" }, content);
}

/** On a phone, CSS turns each row into a block and labels the cells from their `data-label` attributes. */
export function table(headings, rows) {
  const row = (cells) =>
    h(
      "tr",
      {},
      cells.map((cell, index) => h("td", { "data-label": headings[index] }, cell)),
    );
  const head = h(
    "tr",
    {},
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  return h("table", {}, h("thead", {}, head), h("tbody", {}, rows.map(row)));
}

/** A row for a list of class `items`. On a phone, its `actions` may move below the text. */
export function itemRow(key, title, details, ...actions) {
  const text = h("div", {}, h("h3", {}, title), h("div", { class: "muted" }, details));
  return h("li", { key }, text, h("div", { class: "row" }, actions));
}

/** `tone` is the CSS class that colours the badge. */
export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}

/** Lists labelled values, given as `[label, value]`. An entry that is false is left out. */
export function statList(entries) {
  const stat = ([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value));
  return h("dl", { class: "stats" }, entries.filter(Boolean).map(stat));
}

/** Shows a shell command, with each word quoted if a POSIX shell needs that. */
export function command(...words) {
  const quote = (word) => (/^[\w.,:/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  // Each word is an element, so that a narrow screen breaks the line between words and not at a hyphen.
  const spans = words.map((word, index) => [index > 0 && " ", h("span", {}, quote(word))]);
  return h("pre", { class: "command" }, spans);
}

export function locationHref({ id }) {
  return href("place", id);
}

export function stationHref({ code }) {
  return href("station", code);
}

export function areaHref({ id }) {
  return href("area", id.replace(/^area:/, ""));
}

export function ruleHref({ id }) {
  return href("rule", id.replace(/^rule:/, ""));
}

export function locationLink(location) {
  return h("a", { href: locationHref(location) }, location.name);
}
