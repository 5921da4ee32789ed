"""Checks every page of the console with axe-core in both themes, and its layout on a phone."""

import re

from playwright.sync_api import expect

from barograph.console.routes import STATIC_FOLDER
from tests.console.accessibility import problems_of_page
from tests.console.browser_session import MIAMI

CREATE_POST = """mutation ($place: ID!) {
  createPost(text: "Squall line to the west. #squall", locationId: $place) { id author { id } }
}"""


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
