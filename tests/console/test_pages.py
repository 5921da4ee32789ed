"""Checks every page of the console with axe-core in both themes, and its layout on a phone."""

import re

import pytest
from playwright.sync_api import expect

from barograph.console.routes import STATIC_FOLDER
from tests.console.browser_session import MIAMI
from tests.support.node import node_modules

DARK_BACKGROUND = "rgb(11, 17, 28)"
CREATE_POST = """mutation ($place: ID!) {
  createPost(text: "Squall line to the west. #squall", locationId: $place) { id author { id } }
}"""
RUN_AXE = """async (options) => {
  const { violations } = await axe.run({ resultTypes: ["violations"], ...options });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}"""
# A word that is broken across lines has a rectangle on each. Only a long one, such as a URL, may be.
FIND_BROKEN_WORDS = """() => {
  const [broken, texts] = [[], document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)];
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (text.parentElement.closest(".visually-hidden, thead, pre, code")) continue;
    for (const { 0: word, index } of text.data.matchAll(/(?<!\\S)\\p{L}{2,14}(?=[.,]?(?!\\S))/gu)) {
      const range = new Range();
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(word);
    }
  }
  return broken;
}"""


@pytest.fixture(scope="module")
def axe_script():
    return (node_modules("axe-core@4.14.1") / "node_modules/axe-core/axe.min.js").read_text()


def problems_of_page(page, axe_script):
    """Checks the open page on a desktop in the light theme, and on phones in the dark theme."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(axe_script)
    page.set_viewport_size({"width": 1200, "height": 800})
    page.emulate_media(color_scheme="light")
    problems = page.evaluate(RUN_AXE, {})
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", DARK_BACKGROUND)
    problems += page.evaluate(RUN_AXE, {})
    problems += [f"broken word: {word}" for word in page.evaluate(FIND_BROKEN_WORDS)]
    page.set_viewport_size({"width": 320, "height": 640})
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    return problems


def test_every_page_is_accessible_in_both_themes_and_fits_a_phone(demo, axe_script):
    page = demo.open("account")
    demo.wait_until_loaded()
    problems = {"sign-in": problems_of_page(page, axe_script)}
    demo.sign_in_by_click()
    token = page.evaluate("JSON.parse(localStorage['barograph.session']).token")
    post = demo.graphql(token, CREATE_POST, place=MIAMI)["createPost"]
    station = demo.graphql(token, "query ($id: ID!) { location(id: $id) { stations { code } } }", id=MIAMI)
    arguments = {
        "place": MIAMI,
        "history": MIAMI,
        "station": station["location"]["stations"][0]["code"],
        "tag": "squall",
        "author": post["author"]["id"],
        "post": post["id"],
    }
    # The names come from the router, so that no new page can be left out.
    names = re.findall(r'\["(\w*)", \w+Page\]', (STATIC_FOLDER / "main.js").read_text())
    assert {"", "map", *arguments} < set(names)
    for name in [*names, "no-such-page"]:
        title = page.title()
        demo.open(f"{name}/{arguments[name]}" if name in arguments else name)
        expect(page).not_to_have_title(title)
        demo.wait_until_loaded()
        expect(page.locator(".failed")).to_have_count(0)
        problems[name] = problems_of_page(page, axe_script)
    assert {name: found for name, found in problems.items() if found} == {}


def test_errors_and_alerts_of_each_severity_have_enough_contrast_in_both_themes(plain, axe_script):
    page = plain.open("no-such-page")
    plain.wait_until_loaded()
    page.evaluate("""async () => {
      const [{ h, render }, { badge, card }, { errorView }] = await Promise.all(
        ["dom", "layout", "states"].map((name) => import(`./console/ui/${name}.js`)),
      );
      const badges = ["", "minor", "moderate", "severe", "extreme", "unknown", "live"].map((tone) => [
        badge("Severity", tone),
        h("article", { class: `alert ${tone}` }, badge("Severity", tone), h("small", {}, "Until noon")),
      ]);
      const samples = [badges, errorView(new Error("A reason."))];
      render(document.body.appendChild(document.createElement("aside")), [samples, card("Samples", samples)]);
    }""")
    expect(page.locator(".badge")).to_have_count(28)
    assert problems_of_page(page, axe_script) == []
