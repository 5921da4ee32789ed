"""Imports five years of readings from a real buoy in the Gulf of Mexico, and compares the daily history for
2005 (the year of Hurricane Katrina) with known correct values.
"""

import json

from tests.support.external_data import shared_path

HISTORY = """{ location(id: "buoy") {
  name timeZone stations { id code }
  history(from: "2002-12-31", to: "2007-12-31") { date }
  katrinasYear: history(from: "2005-01-01", to: "2005-12-31") { date high low dataPoints { time } }
} }"""


def year_file(year):
    return shared_path(f"weather/station-csv/ndbc-42040-{year}.txt")


async def import_and_check_five_years(deployment, client):
    oracle = json.loads(shared_path("weather/station-csv/ndbc-42040-2005.oracle.json").read_text())
    deployment.add_site("buoy")
    for year in range(2003, 2008):
        report = deployment.run("import", year_file(year), "--format", "csv", "--station", "buoy")
        assert report.startswith("Took ")

    last_day = '{ location(id: "buoy") { history(from: "2007-12-31", to: "2007-12-31") { date } } }'
    await client.until(last_day, lambda data: data["location"]["history"], seconds=120)
    location = (await client.query(HISTORY))["location"]

    assert location["timeZone"] == oracle["time_zone"]
    assert location["stations"] == [{"id": "station:buoy", "code": "buoy"}]
    assert {day["date"][:4] for day in location["history"]} == {str(year) for year in range(2002, 2008)}
    days = {day["date"]: day for day in location["katrinasYear"]}
    assert {
        date: {
            "readings": len(days[date]["dataPoints"]),
            "high_c": days[date]["high"],
            "low_c": days[date]["low"],
        }
        for date in oracle["daily"]
    } == oracle["daily"]
