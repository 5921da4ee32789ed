"""Browser tests of the History card, the history page and the station page in the console."""

import csv
import re
from datetime import UTC, date, datetime, timedelta

from playwright.sync_api import expect

from core.clock import DAY, now
from core.weather.local_time import midnight
from stores.history import retention
from stores.stations.registration import choose_location
from tests.console.browser_session import unique

STARTS_OF_DAYS = """async (days) => {
  const { periodParameters, readSelection } = await import("./console/ui/periods.js");
  return days.map(([zone, day]) => {
    const { period } = readSelection({ from: day, to: day }, zone);
    return [period.from, period.to, periodParameters(period, zone).to];
  });
}"""


def add_site(session, coordinates, zone):
    code = unique("farm")
    return code, session.add_station(code, choose_location(code, None, code, coordinates, zone), code)


def expect_parameters(page, text):
    expect(page).to_have_url(re.compile(rf"\?{re.escape(text)}$"))


def choose_dates(history, first, last):
    history.get_by_role("button", name="Choose dates").click()
    for label, bound in {"From": first, "To": last}.items():
        day, _, time = bound.partition(" ")
        history.get_by_label(f"{label} date").fill(day)
        history.get_by_label(f"{label} time").fill(time)
    history.get_by_role("button", name="Show").click()


def download_rows(session):
    with session.page.expect_download() as download:
        session.page.get_by_role("link", name="Download CSV").click()
    return list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_any_period_of_an_imported_year_can_be_chosen_and_downloaded_after_a_live_reading(site, tmp_path):
    place, key = add_site(site, (-44, -60), "America/New_York")
    # The temperature is the month's number. On 30 October the clocks were set back, at 06:00 UTC.
    noons = [datetime(2005, 1, 1, 17, tzinfo=UTC) + timedelta(days) for days in range(365)]
    hours = [datetime(2005, 10, 30, 4, 15, tzinfo=UTC) + timedelta(hours=n) for n in range(25)]
    rows = [f"{time:%FT%TZ},{time.month},1" for time in noons] + [f"{time:%FT%TZ},10," for time in hours]
    rows += [f"{noons[180] + timedelta(seconds=n):%FT%TZ},6," for n in range(1, 10_001)]
    (file := tmp_path / "2005.csv").write_text("\n".join(["time,temperature,precipitation", *rows]))
    site.server.run("import", file, "--format", "csv", "--station", place)
    site.open(f"station/{place}")
    expect(site.card("Sensors")).to_contain_text("years ago")
    expect(site.card("Sensors")).not_to_contain_text("Live")
    site.post("/v1/telemetry", key, {"temperature": 20})
    expect(site.card("Sensors")).to_contain_text("Live")
    page, history = site.open(f"place/{place}"), site.card("History")
    chart = history.get_by_role("slider")
    expect(history).to_contain_text(re.compile(r"Highest20.0\s°C.*Lowest20.0\s°C"))

    # The open card follows new readings.
    site.post("/v1/telemetry", key, {"temperature": -3})
    expect(history).to_contain_text(re.compile(r"Highest20.0\s°C.*Lowest-3.0\s°C"))
    history.get_by_label("All", exact=True).check()
    expect(history).to_contain_text(re.compile(r"1 Jan 2005\s–.*Precipitation, total365.0\smm"))
    expect(chart).to_have_attribute("aria-valuemax", "12")

    history.get_by_label("Year", exact=True).check()
    site.button("Earlier").click()
    site.button("Readings up to 31 Dec 2005").click()
    expect_parameters(page, "from=2005-01-01&to=2005-12-31")
    expect(history).to_contain_text(re.compile(r"Highest12.0\s°C 1 Dec 2005Lowest1.0\s°C 1 Jan 2005"))
    expect(history.get_by_text(f"barograph backfill {place}")).to_have_count(0)
    history.get_by_label("Month", exact=True).check()
    site.button("Earlier").click()
    expect_parameters(page, "from=2005-11-01&to=2005-11-30")
    history.get_by_label("Week", exact=True).check()
    expect(chart).to_contain_text(re.compile("Thu,? 24 Nov.*Wed,? 30 Nov"))
    page.go_back()
    expect(history.get_by_label("Month", exact=True)).to_be_checked()

    history.get_by_role("link", name="Larger view").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{place}: history")
    expect(history).to_contain_text(re.compile(r"Precipitation, total30.0\smm"))
    choose_dates(history, "2005-10-30", "2005-10-29")
    expect(history.get_by_role("alert")).to_have_text("The period must end after it starts.")
    history.get_by_label("To date").fill("2005-10-30")
    site.choose_units("°F, mph")
    site.button("Show").click()
    history.get_by_label("Measurement").select_option("Temperature")
    expect_parameters(page, "from=2005-10-30&to=2005-10-30&sensor=temperature")
    page.reload()
    expect(chart).to_have_attribute("aria-valuemax", "24")
    header, *rows = download_rows(site)
    assert header == ["time", "temperature (°F)", "temperature min (°F)", "temperature max (°F)", "modelled"]
    assert [len(rows), rows[1][0]] == [25, "2005-10-30T01:00:00-04:00"]
    assert rows[2] == ["2005-10-30T01:00:00-05:00", "50.0", "50.0", "50.0", "false"]

    # The hour after 01:00 to 01:00 is the repeated one, which only an offset can name.
    choose_dates(history, "2005-10-30 00:00", "2005-10-30 01:00")
    site.button("Later").click()
    expect_parameters(page, "from=2005-10-30T01:00&to=2005-10-30T01:00-05:00&sensor=temperature")
    site.button("Later").click()
    expect(history).to_contain_text("Time zone: America/New York, GMT-5")
    expect_parameters(page, "from=2005-10-30T01:00-05:00&to=2005-10-30T02:00&sensor=temperature")
    expect(chart).to_be_visible()
    assert download_rows(site)[1:] == [["2005-10-30T01:15:00-05:00", "50.0", "false"]]
    site.button("Latest").click()
    expect_parameters(page, "sensor=temperature&period=hour")
    expect(chart).to_have_attribute("aria-valuetext", re.compile(r"Temperature 26.6\s°F"))

    site.open(f"history/{place}?from=2005-06-30&to=2005-06-30&step=raw")
    expect(history).to_contain_text("by the hour, because the period has too many readings")
    # The hour has a reading, but these minutes have none.
    site.open(f"history/{place}?from=2005-06-01T13:10&to=2005-06-01T13:20")
    expect(history).to_contain_text("There are no readings in this period.")
    # Retention deletes all the raw readings, and the hours of the first three days.
    while site.write(retention.trim_readings, place, now() + DAY, 100):
        pass
    site.write(retention.trim_hours, place, midnight(date(2005, 1, 4), "America/New_York"), 100)
    site.open(f"history/{place}?from=2005-01-01&to=2005-01-10&step=raw")
    expect(history).to_contain_text(
        re.compile(r"Mean of the days.*total0.39\sin.*by the day.*no longer kept")
    )
    site.open(f"history/{place}?from=2005-06-02T13:00&to=2005-06-02T13:10")
    expect(history).to_contain_text(re.compile(r"Highest42.8\s°F.*by the hour.*no longer kept"))


def test_a_place_names_its_nearby_station_whose_page_shows_every_sensor_live(plain):
    code, name = unique("mast"), "<b>Mast</b>"
    key = plain.add_station(code, choose_location(code, None, name, (-44, -70), "Asia/Kathmandu"), name)
    sent = datetime.now(UTC)
    earlier = [
        {"time": (sent - timedelta(days)).isoformat(), "sensors": {"custom.river": days}} for days in (9, 5)
    ]
    sensors = {"soilMoisture.2": 31, "leak": 0, "custom.river": 1.5}
    plain.post(
        "/v1/telemetry", key, [*earlier, {"time": sent.isoformat(), "temperature": 4, "sensors": sensors}]
    )
    page, history = plain.open("place/geo:-44.03,-70.00"), plain.card("History")
    expect(plain.card("Current conditions")).to_contain_text(re.compile(rf"Station {code}, 3.3\skm away"))
    expect(plain.card("Sources")).to_contain_text(re.compile(rf"{name} \({code}\), 3.3\skm away"))
    history.get_by_role("link", name=f"station {code}").click()

    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    tiles = plain.card("Sensors").locator("label")
    expect(tiles).to_have_text(["Leak No", "river 1.5", "Soil moisture 2 31 %", "Temperature 4 °C"])
    tiles.first.click()
    page.keyboard.press("ArrowRight")
    expect_parameters(page, "sensor=custom.river")
    expect(history).to_contain_text(re.compile("Highest9 .*Lowest1.5 "))
    plain.post("/v1/telemetry", key, {"sensors": {"custom.river": 0.25}})
    expect(plain.card("Sensors").get_by_role("radio", name="river 0.25")).to_be_focused()
    expect(history).to_contain_text("Lowest0.25 ")
    history.get_by_label("Detail").select_option("Every reading")
    expect(history.get_by_role("slider")).to_have_attribute("aria-valuemax", "3")
    assert [row[1] for row in download_rows(plain)] == ["custom.river", "9.0", "5.0", "1.5", "0.25"]

    # Dragging from the middle of the month to 6.5 days before its end leaves only the oldest reading.
    box = history.get_by_role("slider").bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.78 * box["width"], box["y"] + 80)
    page.mouse.up()
    expect(history).to_contain_text(re.compile("Highest9 .*Lowest9 "))
    page.set_viewport_size({"width": 320, "height": 640})
    history.get_by_role("button", name="Choose dates").click()
    page.wait_for_function("() => document.documentElement.scrollWidth === 320")

    problems = {
        f"station/{code}?from=2005-02-30&to=2005-03-05": "each a date in the years 1800 to 2199",
        f"station/{code}?period=constructor": "The period must be one of: hour, day",
        f"station/{code}?sensor=tempreture": "did you mean temperature?",
        "station/nobody": "No station has this code",
        f"history/station:{code}": "Not found",
    }
    for path, message in problems.items():
        expect(plain.open(path).get_by_role("main")).to_contain_text(message)


def test_the_console_and_the_server_agree_on_the_bounds_of_unusual_days(plain):
    days = [
        ("Europe/London", "2024-03-31"),
        ("Australia/Lord_Howe", "2024-04-07"),
        # In these zones, midnight was skipped, was repeated, and was followed by a return to the day before.
        ("America/Sao_Paulo", "2018-11-04"),
        ("America/Havana", "2024-11-03"),
        ("America/Santiago", "2024-04-06"),
        ("Pacific/Kiritimati", "2024-02-29"),
        # The offset of local mean time has seconds.
        ("Europe/Berlin", "1850-06-01"),
    ]
    assert plain.open().evaluate(STARTS_OF_DAYS, days) == [
        [*(midnight(date.fromisoformat(day) + timedelta(n), zone) for n in (0, 1)), day] for zone, day in days
    ]
