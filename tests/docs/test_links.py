"""The manual's links and source paths exist, and its index is complete."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, anchors, code_spans, links

OTHER_FOLDERS = ["benchmarks", "deploy", "docs", "migrations", "schema", "scripts"]
SOURCE_FOLDERS = "|".join([*OTHER_FOLDERS, *(path.parent.name for path in ROOT.glob("*/__init__.py"))])
# The manual tells the reader to create this folder.
READERS_FOLDER = "deploy/mine"
INDEX = "docs/README.md"


def target_exists(page, link):
    parts = urlsplit(link)
    target = ((ROOT / page).parent / unquote(parts.path)).resolve() if parts.path else ROOT / page
    return target.exists() and (not parts.fragment or parts.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_each_relative_link_leads_to_a_file_and_its_heading(page):
    assert [link for link in links(page) if not urlsplit(link).scheme and not target_exists(page, link)] == []


def test_each_source_path_that_a_page_names_exists():
    is_path = re.compile(rf"({SOURCE_FOLDERS})/[a-z0-9_./-]*").fullmatch
    named = [
        (page, span)
        for page in PAGES
        for span in code_spans(page)
        if is_path(span) and not span.startswith(READERS_FOLDER)
    ]
    assert named
    assert [(page, path) for page, path in named if not (ROOT / path).exists()] == []


def test_the_index_lists_every_page_of_the_manual():
    manual = {page for page in PAGES if page.startswith("docs/")}
    assert manual - {f"docs/{link}" for link in links(INDEX)} == {INDEX}


def test_the_readme_links_to_the_index_and_to_the_other_top_level_pages():
    expected = {INDEX, *(page for page in PAGES if "/" not in page)}
    assert expected - set(links("README.md")) == {"README.md", "AGENTS.md"}
