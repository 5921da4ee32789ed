"""Browser tests of the console on a server that fetches weather on demand, from local stand-in providers."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.console.browser_session import LONDON, MUNICH, TOKYO

NEAR_BOZEMAN = "geo:45.60,-111.20"


def fetch_count(providers):
    return sum(len(providers.requests[name]) for name in ("forecast", "air", "metar", "nws-points"))


def answer(page, operation, body):
    """Makes the browser see `body()` as the response to an operation, unless that returns None."""

    def handle(route):
        response = body() if f"query {operation}(" in route.request.post_data else None
        route.fulfill(json=response) if response else route.fallback()

    page.route("**/graphql", handle)


def test_typing_causes_no_fetch_and_the_results_tell_namesakes_apart(live, providers):
    # The home page is avoided, because its tiles ask for weather.
    live.open("account")
    search, results, before = live.search_box(), live.search_results(), fetch_count(providers)
    search.press_sequentially("newport", delay=130)
    for region in ("Wales", "England"):
        expect(results.filter(has_text=f"Newport {region}, United Kingdom")).to_have_count(1)

    for text, point in {
        "44.4312, -110.5887": "44.43° N, 110.59° W",
        "33.87° S 151.21°E": "33.87° S, 151.21° E",
        "geo:-0.001,−0.001": "0.00° N, 0.00° E",
    }.items():
        search.fill(text)
        expect(results).to_have_text([f"{point} Point"])
    search.fill("-110.59, 44.43")
    expect(live.page.get_by_text("The latitude comes first")).to_be_visible()
    assert fetch_count(providers) == before

    # One request for a forecast must follow, and would hold any location that the typing had asked for.
    forecasts_before = len(providers.requests["forecast"])
    search.fill("-40.5 -20.25")
    search.press("Enter")
    expect(live.page).to_have_url(re.compile("#/place/geo:-40.50,-20.25$"))
    expect(live.page.get_by_role("heading", level=1)).to_have_text("40.50° S, 20.25° W")
    expect(live.card("Current conditions")).to_contain_text("Estimated from the forecast")
    [request] = providers.requests["forecast"][forecasts_before:]
    assert float(request.query["latitude"]) == -40.5


def test_a_towns_page_shows_its_weather_in_each_unit_and_the_backfill_command_fills_its_history(live):
    page = live.open(f"place/{LONDON}")
    current, days, history = map(live.card, ("Current conditions", "Coming days", "History"))
    expect(page.get_by_text(re.compile(r"England, United Kingdom · Population\s[\d,]{9}"))).to_be_visible()
    expect(current).to_contain_text(re.compile(r"Sunrise \d.*Airport report, \d+\skm away.*Feels like-?\d"))
    expect(live.card("Observed and forecast hours").locator(".night").first).to_be_visible()
    expect(live.card("Air quality")).to_contain_text(re.compile(r"US index\d+ [A-Z].*PM2.5\d+\sµg/m³"))
    expect(live.card("Sources")).to_contain_text(re.compile("Copernicus.*NOAA.*Weather data by Open-Meteo"))
    expect(days.get_by_role("radio")).to_have_count(16)
    today = days.get_by_role("heading", level=3).inner_text()
    days.get_by_role("radio", name=re.compile("^Today")).press("ArrowRight")
    expect(days.get_by_role("heading", level=3)).not_to_have_text(today)

    def top_wind(symbol):
        pattern = re.compile(rf"Max wind([\d.]+)\s{symbol}")
        expect(days).to_contain_text(pattern)
        return float(pattern.search(days.text_content())[1])

    # Tomorrow stays selected. Today's wind could change when an airport's report arrives.
    metres_per_second = top_wind("m/s")
    for symbol, factor in {"km/h": 3.6, "mph": 2.237, "kt": 1.944}.items():
        live.choose_units(f"°C, {symbol}")
        assert top_wind(symbol) == pytest.approx(factor * metres_per_second, abs=0.7)

    program, *arguments = shlex.split(history.locator("pre").inner_text())
    assert [program, *arguments[:3]] == ["barograph", "backfill", LONDON, "--from"]
    live.server.run(*arguments)
    expect(history).to_contain_text(re.compile("Temperature, modelled.*This history is modelled"))
    expect(history.locator("pre")).to_have_count(0)
    page.set_viewport_size({"width": 320, "height": 640})
    page.wait_for_function("() => document.documentElement.scrollWidth === 320")


def test_use_my_location_sends_only_the_rounded_point_which_works_like_any_place(live):
    sent = []
    live.context.on("request", lambda request: sent.append(f"{request.url} {request.post_data}"))
    live.page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    live.context.grant_permissions(["geolocation"])
    live.context.set_geolocation({"latitude": 45.59876, "longitude": -111.20432})
    live.sign_in_by_token("hiker")
    page = live.open()
    live.card("Welcome").get_by_role("button", name="Use my location").click()

    expect(page).to_have_url(re.compile(f"#/place/{NEAR_BOZEMAN}$"))
    expect(page.get_by_role("heading", level=1)).to_have_text("Near Bozeman, Montana")
    expect(page.get_by_text(re.compile(r"45.60° N, 111.20° W · 15\skm SW of Bozeman"))).to_be_visible()
    for name in ("Save", "Get alerts"):
        live.button(name).click()
        expect(live.button(name)).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Your report").fill("Sleet on the ridge")
    live.button("Post").click()
    expect(live.card("Reports").get_by_role("article")).to_contain_text("Sleet on the ridge")
    page.reload()
    expect(live.button("Get alerts")).to_have_attribute("aria-pressed", "true")

    live.open()
    live.card("Your places").get_by_role("link", name="Near Bozeman, Montana").click()
    expect(live.card("Coming days").get_by_role("radio")).to_have_count(16)
    assert [text for text in sent if NEAR_BOZEMAN in text]
    assert not [text for text in sent if re.search(r"45\.59\d|111\.20\d", text)]


def test_each_reason_why_the_browser_gives_no_location_has_its_own_message(live):
    page = live.open("account")
    button = live.button("Use my location")
    live.context.grant_permissions([])
    button.click()
    expect(live.toasts()).to_contain_text("not allowed to see your location")
    for code, message in {2: "could not work out where it is", 3: "took too long"}.items():
        page.evaluate(
            "(code) => { navigator.geolocation.getCurrentPosition = (_, fail) => fail({ code }); }", code
        )
        button.click()
        expect(live.toasts()).to_contain_text(message)
    page.evaluate("() => Object.defineProperty(window, 'isSecureContext', { value: false }) && null")
    button.click()
    expect(live.toasts()).to_contain_text("only with sites on HTTPS or localhost")
    expect(page).to_have_url(re.compile("#/account$"))


def test_the_polar_day_and_night_are_named_and_a_point_off_the_earth_is_not_found(live):
    page = live.open("place/geo:91,0")
    expect(page.get_by_role("heading", level=1)).to_have_text("Not found")
    expect(page.get_by_role("main")).to_contain_text("Latitude must be")

    # The server's date cannot be set, so the wording is tested on the days around the start of each season.
    texts = page.evaluate("""async () => {
      const { daylightText, isPolarDay } = await import("./console/ui/daylight.js");
      const [sunrise, sunset] = ["2026-05-17T01:20:00Z", "2026-11-27T11:50:00Z"];
      const describe = (days, isDayNow) =>
        days.map((day, index) => daylightText(day, "UTC", isPolarDay(days, index, isDayNow)));
      return [
        describe([{ sunrise }, {}], false),
        describe([{ sunrise, sunset }, {}], true),
        describe([{}], true),
      ];
    }""")
    assert texts == [
        ["Sunrise 1:20 · No sunset", "Polar day: the sun does not set"],
        ["Sunrise 1:20 · Sunset 11:50", "Polar night: the sun does not rise"],
        ["Polar day: the sun does not set"],
    ]


def test_a_slow_provider_shows_a_loading_state_and_the_forecast_then_appears_by_itself(
    live, providers, monkeypatch
):
    monkeypatch.setitem(providers.delay, "forecast", 5)
    page, notice = live.open(f"place/{TOKYO}"), live.card("Forecast status")
    expect(page.get_by_role("heading", level=1)).to_have_text("Tokyo")
    expect(notice).to_have_text("Fetching the forecast…")
    days = live.card("Coming days").get_by_role("radio")
    expect(days.first).to_be_attached()
    # The provider's data ends at a UTC midnight, so the last day is incomplete while Tokyo's date is ahead.
    assert days.count() in (15, 16)
    expect(live.card("Observed and forecast hours").get_by_role("slider")).to_be_visible()
    expect(notice).to_be_hidden()


def test_a_refused_or_failed_fetch_is_explained_above_the_old_forecast_and_is_retried_slowly(live):
    # A real refusal would pause the provider for the other tests, so the browser is only told of one.
    location = {"forecastStatus": "OVER_QUOTA"}
    answer(live.page, "ForecastStatus", lambda: {"data": {"p0": location}})
    live.page.clock.install()
    page, notice, days = live.open(f"place/{MUNICH}"), live.card("Forecast status"), live.card("Coming days")
    expect(notice).to_contain_text("quota is used up")
    expect(days.get_by_role("radio")).to_have_count(16)
    assert notice.bounding_box()["y"] < days.bounding_box()["y"]

    location["forecastStatus"] = "PROVIDER_FAILING"
    page.clock.fast_forward(61_000)
    expect(notice).to_contain_text("provider is failing")
    location["forecastStatus"] = "STALE"
    page.clock.fast_forward(61_000)
    expect(notice).to_be_hidden()
    # A stale forecast is being fetched, so the page asks again within seconds.
    location["forecastStatus"] = "PENDING"
    expect(notice).to_have_text("Fetching the forecast…")


def test_alerts_that_cannot_be_checked_are_never_shown_as_calm(live):
    errors = [{"message": "Too many new locations.", "extensions": {"code": "LIMIT_EXCEEDED"}}]
    token = live.sign_in_by_token("sailor")
    live.graphql(token, 'mutation { subscribeToAlerts(locationId: "geo:10,-30") { id } }')
    answer(
        live.page, "AlertsInForce", lambda: errors and {"data": {"p0": {"alerts": None}}, "errors": errors}
    )
    for path, card in {"place/geo:10,-30": "Alerts", "alerts": "In force"}.items():
        live.open(path)
        expect(live.card(card)).to_contain_text("a warning may be in force. Too many new locations.")
    expect(live.page.get_by_text("All is calm")).to_have_count(0)
    expect(live.card("In force")).to_contain_text("Not live")

    errors.clear()
    expect(live.card("In force")).to_contain_text("All is calm")
