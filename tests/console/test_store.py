"""Browser tests of the console's store: its units, its recovery from an outage, and its refreshing."""

import re

import pytest
from playwright.sync_api import expect

from core.weather.measurements import MEASUREMENT_KINDS
from core.weather.units import SYMBOLS_BY_SYSTEM, UNITS_BY_SYSTEM
from tests.console.browser_session import unique

CONVERT_SENSORS = """async ([sensors, value]) => {
  const { inUnit, sensorUnit, UNIT_SYSTEMS } = await import("./console/ui/units.js");
  const convert = (unit) => [unit.symbol, inUnit(value, unit)];
  return Object.fromEntries(
    UNIT_SYSTEMS.map((units) => [units.name, sensors.map((sensor) => convert(sensorUnit(sensor, units)))]),
  );
}"""
# Local storage holds a damaged value and refuses every write. Session storage is blocked.
BREAK_STORAGE = """
  localStorage["barograph.drafts"] = "{damaged";
  const refuse = () => { throw new DOMException("Refused") };
  Storage.prototype.setItem = refuse;
  Object.defineProperty(window, "sessionStorage", { get: refuse });
"""


def test_only_the_numbers_change_with_the_units_and_every_page_recovers_from_an_outage(site):
    place, key = site.add_site()
    site.expected_errors = ["ERR_CONNECTION", "ERR_EMPTY_RESPONSE", "WebSocket"]
    site.post("/v1/telemetry", key, {"temperature": 10})
    page, current = site.open(f"place/{place}"), site.card("Current conditions")
    site.sign_in_at_provider(unique("ann"))
    site.toggle_on("Get alerts")
    tab = site.new_tab("alerts")
    expect(tab.card("In force")).to_contain_text("All is calm")
    page.get_by_label("Your report").fill("Half a thought")
    site.card("History").get_by_label("Year", exact=True).check()
    expect(current).to_contain_text("10°C")

    look_ups = []
    page.on(
        "request", lambda request: "location(id:" in (request.post_data or "") and look_ups.append(request)
    )
    site.choose_units("°C, kt")
    expect(tab.page.get_by_label("Units")).to_have_value("NAUTICAL")
    site.server.kill("gateway")
    try:
        expect(page.get_by_text("Live updates are interrupted")).to_be_visible()
        site.choose_units("°F, mph")
        expect(current).to_contain_text("50°F")
        expect(tab.card("In force")).to_contain_text(re.compile("Not live.*a warning may be in force"))
        tab.page.get_by_role("link", name="Feed").click()
        expect(tab.card("Your feed")).to_contain_text("The server cannot be reached")
    finally:
        site.server.start("gateway")

    for each_page in (page, tab.page):
        expect(each_page.locator(".failed, .outdated")).to_have_count(0)
        expect(each_page.get_by_text("Live updates are interrupted")).to_have_count(0)
    site.post("/v1/telemetry", key, {"temperature": 20, "windSpeed": 41})
    expect(current).to_contain_text("68°F")
    expect(tab.toasts()).to_contain_text(f"High wind in {place}")
    expect(page.get_by_label("Your report")).to_have_value("Half a thought")
    expect(site.card("History").get_by_label("Year", exact=True)).to_be_checked()
    assert look_ups == []
    # The choice that was made during the outage reaches the profile.
    page.wait_for_function("() => JSON.parse(localStorage['barograph.session']).me.units === 'IMPERIAL'")


def test_todays_high_and_low_follow_the_readings_of_an_open_page(plain):
    place, key = plain.add_site()
    plain.post("/v1/telemetry", key, {"temperature": 4})
    page, current = plain.open(f"place/{place}"), plain.card("Current conditions")
    expect(page.get_by_text("local time (Asia/Kathmandu, GMT+5:45)")).to_be_visible()
    expect(current).to_contain_text("High 4° · Low 4°")
    plain.post("/v1/telemetry", key, {"temperature": -3})
    expect(current).to_contain_text("-3°C")
    # This is read without waiting, because the page must never show a temperature under the day's low.
    assert "Low -3°" in current.text_content()


def test_the_console_converts_every_kind_of_measurement_as_the_api_does(plain):
    plain.open("account")
    plain.wait_until_loaded()
    kinds, value = list(MEASUREMENT_KINDS.values()), 17.389
    sensors = [{"name": kind.name, "unit": kind.unit} for kind in kinds]

    def expected(system, kind):
        if unit := UNITS_BY_SYSTEM[system].get(kind.quantity):
            return [SYMBOLS_BY_SYSTEM[system][kind.quantity], pytest.approx(unit.from_metric(value))]
        return [kind.unit or "", value]

    assert plain.page.evaluate(CONVERT_SENSORS, [sensors, value]) == {
        system: [expected(system, kind) for kind in kinds] for system in UNITS_BY_SYSTEM
    }


def test_failures_of_the_browsers_storage_and_of_the_api_reach_users_as_plain_sentences(plain):
    plain.page.add_init_script(BREAK_STORAGE)
    plain.sign_in_by_token(unique("ann"))
    expect(plain.page.get_by_role("banner")).to_contain_text("storage is full or blocked")
    error, mutations = {"message": "The disk is full."}, []

    def refuse_mutations(route):
        if "mutation" not in route.request.post_data:
            return route.fallback()
        mutations.append(route.request.post_data)
        return route.fulfill(json={"errors": [error]})

    plain.page.route("**/graphql", refuse_mutations)
    for code, message, shown in (
        ("BAD_USER_INPUT", "`name` must be one line", "Name must be one line."),
        ("NOT_FOUND", "There is no user 'x'; give the id of a post's `author`.", "There is no user 'x'."),
        (
            "SUBGRAPH_UNAVAILABLE",
            "The subgraph `user` did not answer.",
            "Part of the server is not answering.",
        ),
    ):
        error.update(message=message, extensions={"code": code})
        plain.button("Save").click()
        expect(plain.card("Profile").get_by_role("alert")).to_have_text(shown)

    # Units that cannot be saved wait for the session's next refresh, of which one may be running.
    plain.choose_units("°F, mph")
    plain.page.wait_for_timeout(500)
    assert sum("SetUnits" in mutation for mutation in mutations) in (1, 2, 3)
