"""Creates the stations, weather and posts that the manual's examples query."""

import json
import secrets

from core import clock
from core.clock import HOUR, rfc3339
from tests.support.fixtures import eventually

_REGISTER = "mutation ($input: StationInput!) { registerStation(input: $input) { key } }"
_HEATHROW = """{ location(id: "EGLL") {
    alerts { id } forecast { date } history(from: "2026-03-01", to: "2026-03-01") { date }
} }"""


async def register(client, operator, **station):
    """Returns the station's key."""
    station = {"id": f"s{secrets.token_hex(4)}", **station}
    return (await client.query(_REGISTER, operator, input=station))["registerStation"]["key"]


async def report(client, key, *readings):
    for reading in readings:

        async def is_accepted(reading=reading):
            return (await client.report(key, reading)).status == 202

        await eventually(is_accepted)


async def raise_gale(client, operator, location):
    key = await register(client, operator, locationId=location)
    await report(client, key, {"temperature": 11.5, "windSpeed": 21, "windGust": 34})
    return key


def met_norway_response(latitude, longitude):
    hour = clock.now() // HOUR * HOUR
    data = {"instant": {"details": {"air_temperature": 7.5}}}
    series = [{"time": rfc3339(hour + step * HOUR), "data": data} for step in range(72)]
    meta = {"updated_at": rfc3339(hour), "units": {"air_temperature": "celsius"}}
    geometry = {"coordinates": [longitude, latitude, 20]}
    return json.dumps({"geometry": geometry, "properties": {"meta": meta, "timeseries": series}})


async def fill_heathrow(deployment, client, operator, folder):
    (folder / "forecast.json").write_text(met_norway_response(51.47, -0.46))
    deployment.run("import", folder / "forecast.json", "--format", "met-norway", "--location", "EGLL")
    key = await raise_gale(client, operator, "EGLL")
    await report(client, key, {"time": "2026-03-01T12:00:00Z", "temperature": 4.2, "pressure": 1003.4})
    await client.query('mutation { createPost(text: "Some #sleet", locationId: "EGLL") { id } }', operator)
    await client.until(_HEATHROW, lambda data: all(data["location"].values()))
