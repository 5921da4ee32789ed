"""End-to-end tests with real weather data, from an imported file or a station's reports to a query result or
an alert.
"""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.external_data import shared_path
from tests.system import buoy

ALERTS = """subscription ($ids: [ID!]) {
  alerts(locationIds: $ids) { change alert { kind severity location { name timeZone stations { code } } } }
}"""


async def test_five_years_of_buoy_data_give_the_known_highs_and_lows(deployment, client):
    await buoy.import_and_check_five_years(deployment, client)


async def test_an_iem_export_and_a_mapped_file_import(deployment, client, tmp_path):
    deployment.run("station", "add", "msp", "--location", "KMSP")
    mapped = tmp_path / "garden.csv"
    mapped.write_text("when,outside,baro\n2011-01-05 12:00,50,29.92\n2011-01-05 13:00,oops,\n")
    maps = ["--map", "time=when", "--map", "temperature=outside:F", "--map", "pressure=baro:inHg"]
    iem = shared_path("weather/station-csv/iem-msp-2010-10.csv")

    deployment.run("import", iem, "--format", "csv", "--station", "msp")
    report = deployment.run("import", mapped, "--format", "csv", "--station", "msp", *maps)

    assert report.startswith("Took 1 reading, skipped 1.\nline 3: ")
    query = """{ station(id: "msp") {
      current { time temperature pressure }
      series(from: "2010-10-23T00:00:00Z", to: "2010-10-23T01:00:00Z", step: RAW) { time temperature }
    } }"""
    expected = {
        "current": {
            "time": "2011-01-05T18:00:00Z",
            "temperature": 10,
            "pressure": pytest.approx(1013.2, abs=0.1),
        },
        "series": [{"time": "2010-10-23T00:53:00Z", "temperature": 15.6}],
    }
    await client.until(query, lambda data: data["station"] == expected)


def katrina_until(last):
    """Yields the buoy's readings for the 12 hours up to `last`, with their times shifted so that `last` is
    now.
    """
    shift = datetime.now(UTC) - last
    for line in buoy.year_file(2005).read_text().splitlines()[1:]:
        cells = line.split()
        time = datetime(*map(int, cells[:5]), tzinfo=UTC)
        if last - timedelta(hours=12) <= time <= last:
            wind, gust, pressure = float(cells[6]), float(cells[7]), float(cells[12])
            yield {
                "time": (time + shift).isoformat(),
                "windSpeed": wind,
                "windGust": gust,
                "pressure": pressure,
            }


async def test_katrina_raises_a_pressure_drop_and_then_high_wind(deployment, client):
    key = deployment.add_site("katrina")
    readings = list(katrina_until(datetime(2005, 8, 29, 6, tzinfo=UTC)))

    raised = []
    async with client.subscription(ALERTS, ids=["katrina"]) as next_data, asyncio.timeout(60):
        for reading in readings:
            assert (await client.report(key, reading)).status == 202
        while len(raised) < 2:
            event = (await next_data())["alerts"]
            raised += [event["alert"]] if event["change"] == "RAISED" else []

    assert [alert["kind"] for alert in raised] == ["PRESSURE_DROP", "HIGH_WIND"]
    location = {"name": "katrina", "timeZone": "America/Chicago", "stations": [{"code": "katrina"}]}
    assert [alert["location"] for alert in raised] == [location, location]
    assert (await client.report(key, readings[-1])).json_body == {"accepted": 1, "reportEvery": 1}


@pytest.mark.parametrize(
    ("text", "location_id"),
    [
        ("sao paulo", "3448439"),
        ("München", "2867714"),
        ("Москва", "524901"),
        ("Lond", "2643743"),
        ("EGLL", "EGLL"),
    ],
)
async def test_a_search_finds_the_right_location_first(client, text, location_id):
    data = await client.query("query ($text: String) { locations(search: $text) { id } }", text=text)

    assert data["locations"][0] == {"id": location_id}
