import json

import pytest

from core import clock
from core.errors import BadInputError
from core.weather.topics import READINGS
from ingest.crawlers import open_meteo
from ingest.parsers.open_meteo import read_open_meteo
from stores.locations import Location, LocationKind
from tests.support.fixtures import embedded_only

LOCATIONS = [
    Location(str(north), "Pier", LocationKind.SITE, None, None, north, 0, "UTC") for north in range(3)
]


def location_data(location, unit="°C"):
    return {
        "latitude": location.latitude,
        "longitude": 0,
        "utc_offset_seconds": 0,
        "hourly": {"time": [clock.now() // 3_600_000 * 3600], "temperature_2m": [location.latitude]},
        "hourly_units": {"temperature_2m": unit},
    }


@embedded_only
async def test_a_response_is_parsed_per_location_and_published_completely_or_not_at_all(
    connections, monkeypatch
):
    parsed, sent, now = [], [], clock.now()

    def recording_parser(body, locations, received_at, issued):
        parsed.append(locations)
        return read_open_meteo(body, locations, received_at, issued)

    async def append(messages, _):
        sent.extend(event for message in messages for event in READINGS.decoder.decode(message.value))

    monkeypatch.setattr(open_meteo, "read_open_meteo", recording_parser)
    monkeypatch.setattr(connections.log, "append", append)
    handle_response, parts = (
        open_meteo.provider(connections).handle_on_demand,
        [location_data(location) for location in LOCATIONS],
    )

    with pytest.raises(BadInputError, match="furlongs"):
        await handle_response(
            json.dumps([*parts[:2], location_data(LOCATIONS[2], "furlongs")]).encode(), LOCATIONS, now
        )
    assert (parsed, sent) == ([[location] for location in LOCATIONS], [])

    await handle_response(body := json.dumps(parts).encode(), LOCATIONS, now)
    assert sent == read_open_meteo(body, LOCATIONS, now, now).events
