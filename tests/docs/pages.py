"""Finds the manual's Markdown pages, and parses them as GitHub does."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [str(path.relative_to(ROOT)) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])]


class Block(NamedTuple):
    """A code block on a page."""

    position: str
    """The page and line number, for error messages."""
    language: str
    file: str | None
    """The name that the reader saves it under, from a fence such as ```js file=client.mjs."""
    text: str


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text("utf-8"))


def _inline(page, *kinds):
    return [child for token in _tokens(page) for child in token.children or () if child.type in kinds]


def blocks(page):
    code_blocks = []
    for token in _tokens(page):
        if token.type in ("fence", "code_block"):
            language, _, file = token.info.partition(" file=")
            code_blocks.append(Block(f"{page}:{token.map[0] + 1}", language, file or None, token.content))
    return code_blocks


def file_on(page, name):
    [text] = [block.text for block in blocks(page) if block.file == name]
    return text


def packages_of(block):
    """Returns the packages that the block installs if it is an `npm install`, and otherwise none."""
    command = re.fullmatch(r"npm install (.+)\n", block.text)
    return command[1].split() if command else []


def code_spans(page):
    return [span.content for span in _inline(page, "code_inline")]


def links(page):
    return [link.attrs.get("href") or link.attrs["src"] for link in _inline(page, "link_open", "image")]


def anchors(page):
    counts = Counter()
    for opening, heading in pairwise(_tokens(page)):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            counts[re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")] += 1
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def table_rows(page):
    """Returns the body rows of all tables on the page, each as a list of its cells' Markdown."""
    rows = []
    for token, inside in pairwise(_tokens(page)):
        if token.type == "tr_open" and inside.type == "td_open":
            rows.append([])
        elif token.type == "td_open":
            rows[-1].append(inside.content)
    return rows
