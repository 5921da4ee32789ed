// Layout primitives that all pages share: headings, cards, columns, tables, badges and links.

import { h } from "./dom.js";

export function setTitle(title) {
  document.title = `${title} · Barograph`;
}

export function page(title, subtitle, ...content) {
  setTitle(title);
  const heading = h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, subtitle));
  return stack(heading, content);
}

export function card(title, content, headerExtra) {
  const head = h("div", { class: "card-head" }, h("h2", {}, title), headerExtra);
  return h("section", { class: "card", "aria-label": title }, head, content);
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

/** `tone` is the CSS class that colours the badge. */
export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}

export function locationHref({ id }) {
  return `#/place/${encodeURIComponent(id)}`;
}

export function locationLink(location) {
  return h("a", { href: locationHref(location) }, location.name);
}
