// Shows a post's text, with a link for each of its tags.

import { href } from "../store/route.js";
import { h } from "../ui/dom.js";

const MAX_LINES = 10;
const LINE_BREAKS = /\r\n|[\r\v\f\u0085\u2028\u2029]/g;
// The server decides what is a tag. This only finds the words that may be one.
const HASH_WORD = /([#\uff03](?:[\p{L}\p{M}\p{N}_]|\u200c|\u200d)+)/u;
const VISIBLE_CHARACTER = /[^\s\p{Default_Ignorable_Code_Point}]/u;

export function hasText({ text }) {
  return VISIBLE_CHARACTER.test(text);
}

export function postText(post) {
  if (!hasText(post)) return null;
  // `split` puts the words that it matches at the odd positions.
  const parts = limitLines(post.text)
    .split(HASH_WORD)
    .map((part, index) => (index % 2 === 1 ? linkIfTag(part, post.tags) : part));
  return h("p", { class: "prose", dir: "auto" }, parts);
}

/** Merges consecutive blank lines, and joins the lines after the last allowed one. No word is lost. */
function limitLines(text) {
  const lines = text.replace(LINE_BREAKS, "\n").trim().split("\n");
  const kept = lines.filter((line, index) => line.trim() || lines[index - 1].trim());
  const rest = kept.splice(MAX_LINES - 1).filter((line) => line.trim());
  return [...kept, rest.join(" ")].join("\n").trimEnd();
}

function linkIfTag(word, tags) {
  const tag = normalizeTag(word);
  return tags.includes(tag) ? h("a", { href: href("tag", tag) }, word) : word;
}

/** Returns a tag as the server stores it: in lower case, and without its `#` and any joiners at its ends. */
export function normalizeTag(word) {
  return word
    .replace(/^[#\uff03]?(?:\u200c|\u200d)*|(?:\u200c|\u200d)+$/g, "")
    .toLowerCase()
    .normalize("NFC");
}
