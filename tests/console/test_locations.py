"""Browser tests of the location search and the location page in the console."""

import re
import shlex
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.console.browser_session import LONDON, TOKYO


def test_search_as_you_type_finds_a_location_and_its_page_shows_its_weather_and_sources(demo):
    page = demo.open()
    demo.search_box().press_sequentially("sao pau")
    demo.search_results().filter(has_text=re.compile("^São Paulo São Paulo, Brazil")).first.click()

    expect(page.get_by_role("heading", level=1)).to_have_text("São Paulo")
    expect(demo.card("Current conditions")).to_contain_text(re.compile(r"\d°C.*\d\shPa"))
    expect(demo.card("Current conditions")).to_contain_text(re.compile(r"Solar radiation\d+\sW/m²"))
    demo.card("Sensors").get_by_role("radio", name="Soil moisture 1").check()
    demo.card("Sensors").get_by_label("Week").check()
    expect(demo.card("Sensors").locator(".line")).to_have_attribute("d", re.compile(r"(L[\d. ]+){160}"))
    hours = demo.card("Observed and forecast hours")
    for line in (hours.locator(".warm:not(.forecast) .line"), hours.locator(".warm.forecast .line")):
        expect(line).to_have_attribute("d", re.compile(r"^M[\d. ]+(L[\d. ]+){20,}$"))
    expect(demo.card("Coming days").get_by_role("radio")).to_have_count(16)
    expect(demo.card("History")).to_contain_text(re.compile(r"Temperature [\d.]+\s°C to [\d.]+\s°C"))
    expect(demo.card("Sources")).to_contain_text(
        re.compile("Simulated station.*Simulated forecast.*GeoNames")
    )


def test_a_reading_is_shown_in_the_selected_units_and_in_the_locations_time_zone(plain):
    key = plain.add_station("kathmandu", "1283240")
    sensors = {"dewPoint": -20, "feelsLike": -15, "rainRate": 25.4}
    reading = {"time": "2026-01-05T00:00:00Z", "temperature": -10, "pressure": 1016, "sensors": sensors}
    plain.post("/v1/telemetry", key, reading)
    plain.page.clock.set_fixed_time(datetime(2026, 1, 5, 3, 0, tzinfo=UTC))
    page, current = plain.open("place/1283240"), plain.card("Current conditions")

    expect(current).to_contain_text(re.compile(r"-10°C.*3 hours ago Out of date.*1016.0\shPa.*Humidity–"))
    expect(page.get_by_text(re.compile("Mon,? 0?8:45 local time"))).to_be_visible()
    expect(plain.card("Observed and forecast hours")).to_contain_text(re.compile("Mon,? 0?5:00"))

    page.clock.set_fixed_time(datetime(2026, 6, 1, tzinfo=UTC))
    plain.choose_units("°F, mph")
    expect(current).to_contain_text(re.compile(r"14°F.*like5.0\s°FDew point-4.0\s°F.*30.00\sinHg"))
    expect(current).to_contain_text(re.compile(r"Rain rate1.00\sin/h$"))
    expect(plain.card("Sensors")).to_contain_text(re.compile(r"Dew point 4 months ago -4\s°F"))
    expect(plain.card("Sensors").get_by_role("figure")).to_contain_text(re.compile(r"5 Jan 2026.*-4.0\s°F"))
    plain.button("Readings up to 5 Jan 2026").click()
    expect(plain.card("History")).to_contain_text(re.compile(r"5 Jan 2026.*14.0\s°F"))
    page.reload()
    expect(current).to_contain_text("14°F")


def test_a_list_of_256_sensors_works_by_keyboard_and_the_page_updates_after_deletions(plain):
    name, now = "<b>Farm</b>", datetime.now(UTC)
    first, second, end = ((now - timedelta(seconds=age)).isoformat() for age in (60, 30, 0))
    key = plain.add_station("farm", "NZCH", name)
    plain.add_station("silent", "NZCH", "Silent")
    sensors = {"leak": 1, "batteryLow": 0} | {f"soilMoisture.{n}": n / 4 for n in range(1, 252)}
    readings = [
        {"time": first, "temperature": 5, "pressure": 1000, "uvIndex": 1, "sensors": sensors},
        {"time": second, "temperature": 55, "pressure": 1001},
    ]
    plain.post("/v1/telemetry", key, readings)
    plain.page.clock.install()
    page, card, current = plain.open("place/NZCH"), plain.card("Sensors"), plain.card("Current conditions")
    page.set_viewport_size({"width": 320, "height": 640})
    expect(current).to_contain_text("55°C")

    stations = card.get_by_label("Station")
    stations.select_option(f"{name} (farm)")
    rows = card.get_by_role("radiogroup", name="Sensor").locator("label")
    expect(rows).to_have_count(256)
    texts = [" ".join(text.split()) for text in rows.all_text_contents()]
    assert [*texts[:5], texts[-1]] == [
        "Leak Yes",
        "Low battery No",
        "Pressure 1001 hPa",
        "Soil moisture 1 0.25 %",
        "Soil moisture 2 0.5 %",
        "UV index 1",
    ]
    stations.focus()
    for key_name in ("Tab", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key_name)
    expect(card.get_by_role("heading", level=3)).to_have_text("Temperature")
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    plain.server.run("readings", "delete", "--station", "farm", "--from", second, "--to", end)
    expect(current).to_contain_text(re.compile("^5°C"))
    expect(plain.card("Last 5 minutes")).to_contain_text(re.compile(r"Pressure 1000.0\shPa"))
    page.clock.fast_forward(15_000)
    expect(card.get_by_role("radio", name=re.compile(r"^Temperature 5\s°C"))).to_be_focused()

    plain.server.run("readings", "delete", "--station", "farm", "--from", first, "--to", end)
    expect(current).to_contain_text("No weather has been reported here")
    expect(plain.card("Last 5 minutes").get_by_text("No pressure or wind")).to_be_visible()
    stations.select_option("Silent (silent)")
    expect(card.get_by_text("This station has no readings")).to_be_visible()


def test_the_keyboard_alone_searches_opens_a_location_and_reads_a_chart(demo):
    page = demo.open("feed")
    search, options, keys = demo.search_box(), demo.search_results(), page.keyboard
    demo.wait_until_loaded()
    keys.press("Tab")
    expect(demo.button("Skip to content")).to_be_focused()
    keys.press("/")
    keys.insert_text("london")
    expect(options.first).to_have_attribute("aria-selected", "true")
    keys.press("ArrowDown")
    expect(search).to_have_attribute("aria-activedescendant", options.nth(1).get_attribute("id"))
    keys.press("Escape")
    expect(search).to_have_attribute("aria-expanded", "false")
    keys.press("Escape")
    keys.type("tokyo\n")
    expect(page).to_have_url(re.compile(f"#/place/{TOKYO}$"))
    expect(page.get_by_role("main")).to_be_focused()

    chart = demo.card("Observed and forecast hours").get_by_role("slider")
    expect(chart).to_be_visible()
    # The links to past alerts, to signing in, to a rule and to the station come first.
    for _ in range(5):
        keys.press("Tab")
    expect(chart).to_be_focused()
    keys.press("End")
    expect(chart).to_have_attribute("aria-valuetext", re.compile("Temperature, forecast"))
    keys.press("Home")
    keys.press("ArrowRight")
    expect(chart).to_have_attribute("aria-valuenow", "1")


def test_a_location_without_weather_shows_empty_states_and_an_unknown_url_shows_not_found(plain):
    page = plain.open("place/egll")
    expect(plain.card("Current conditions")).to_contain_text("No weather has been reported here")
    expect(plain.card("History")).to_contain_text("no readings")
    expect(plain.card("Air quality")).to_be_hidden()
    plain.search_box().fill("zzzzqq")
    expect(page.get_by_text("No place matches “zzzzqq”")).to_be_visible()
    for path in ("place/nowhere", "place/%E0%A4%A", "constructor"):
        plain.open("feed")
        expect(page.get_by_role("heading", level=1)).to_have_text("Feed")
        plain.open(path)
        expect(page.get_by_role("heading", level=1)).to_have_text("Not found")


def test_a_page_without_a_provider_says_so_and_its_commands_fill_it(plain, tmp_path):
    page, notice = plain.open("place/geo:-33.87,151.21"), plain.card("Forecast status")
    expect(notice).to_contain_text("No provider is set up")
    notice.get_by_text("Or add your own readings").click()
    serve, add_station, import_file = map(shlex.split, notice.locator("pre").all_inner_texts())
    assert serve == ["barograph", "serve", "--live", "--port", str(plain.server.ports["gateway"])]

    file = tmp_path / "readings.csv"
    file.write_text(f"time,temperature\n{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ},21\n")
    plain.server.run(*add_station[1:])
    plain.server.run(*(file if word == file.name else word for word in import_file[1:]))
    expect(plain.card("Current conditions")).to_contain_text(re.compile("21°C.*Station my-station"))
    page.reload()
    expect(plain.card("Coming days")).to_contain_text("barograph serve --live")
    expect(notice).to_be_hidden()


def test_the_home_page_of_a_server_with_weather_links_to_the_first_run_page(live):
    live.open().get_by_role("link", name="Add a station or import history").click()
    expect(live.page.get_by_role("heading", level=1)).to_have_text("Add weather")


def test_a_card_that_fails_shows_an_error_and_can_retry_while_the_other_cards_still_load(demo):
    def fail_history_query(route):
        route.abort() if "query History" in route.request.post_data else route.fallback()

    demo.expected_errors = ["ERR_FAILED"]
    demo.page.route("**/graphql", fail_history_query)
    demo.open(f"place/{LONDON}")
    expect(demo.card("History").get_by_role("alert")).to_contain_text("The server cannot be reached")
    expect(demo.card("Current conditions")).to_contain_text("hPa")

    # The card also retries by itself, so the button is pressed while the query still fails.
    with demo.page.expect_request(lambda request: "query History" in (request.post_data or "")):
        demo.button("Try again").click()
    demo.page.unroute("**/graphql")
    expect(demo.card("History").get_by_role("slider")).to_be_visible()
