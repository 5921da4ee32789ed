"""Browser tests of the console's search box."""

import re
from datetime import UTC, datetime

from playwright.sync_api import expect


def test_a_result_whose_reading_is_years_old_shows_its_age(plain, tmp_path):
    place, _ = plain.add_site()
    file = tmp_path / "readings.csv"
    file.write_text("time,temperature\n2005-08-29T12:00:00Z,27\n")
    plain.server.run("import", file, "--format", "csv", "--station", place)
    plain.page.clock.set_fixed_time(datetime(2026, 9, 1, tzinfo=UTC))
    plain.open(f"place/{place}")
    expect(plain.card("Current conditions")).to_contain_text("21 years ago")
    plain.search_box().fill(place)
    expect(plain.search_results().first).to_have_text(re.compile(f"^{place} .*21 years ago 27°$"))


def test_enter_opens_the_highlighted_result_while_a_newer_search_is_running(plain):
    page, search, results = plain.open("account"), plain.search_box(), plain.search_results()
    search.fill("london")
    expect(results.nth(1)).to_contain_text("Canada")
    held = []
    page.route(
        "**/graphql",
        lambda route: held.append(route) if "Search" in route.request.post_data else route.fallback(),
    )
    with page.expect_request(lambda request: "Search" in (request.post_data or "")):
        search.press("d")
    search.press("ArrowDown")
    expect(results.nth(1)).to_have_attribute("aria-selected", "true")
    search.press("Enter")
    expect(page.get_by_role("main")).to_contain_text(re.compile("^London.*Ontario, Canada"))
