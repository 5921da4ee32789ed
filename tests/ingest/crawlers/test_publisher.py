import json

import pytest

from core import clock
from core.errors import BadInputError
from core.weather.topics import READINGS
from ingest.crawlers import open_meteo
from ingest.readers.open_meteo import read_open_meteo
from stores.locations import Kind, Location
from tests.sizes import embedded_only

PLACES = [Location(str(north), "Pier", Kind.SITE, None, None, north, 0, "UTC") for north in range(3)]


def answer(place, unit="°C"):
    return {
        "latitude": place.latitude,
        "longitude": 0,
        "utc_offset_seconds": 0,
        "hourly": {"time": [clock.now() // 3_600_000 * 3600], "temperature_2m": [place.latitude]},
        "hourly_units": {"temperature_2m": unit},
    }


@embedded_only
async def test_a_reply_for_many_locations_is_read_one_at_a_time_and_sent_whole_or_not_at_all(
    connections, monkeypatch
):
    read, sent, now = [], [], clock.now()

    def noting(body, places, received_at):
        read.append(places)
        return read_open_meteo(body, places, received_at)

    async def append(messages, _):
        sent.extend(event for message in messages for event in READINGS.decoder.decode(message.value))

    monkeypatch.setattr(open_meteo, "read_open_meteo", noting)
    monkeypatch.setattr(connections.log, "append", append)
    take, answers = open_meteo.provider(connections).take, [answer(place) for place in PLACES]

    with pytest.raises(BadInputError, match="furlongs"):
        await take(json.dumps([*answers[:2], answer(PLACES[2], "furlongs")]).encode(), PLACES, now)
    assert (read, sent) == ([[place] for place in PLACES], [])

    await take(body := json.dumps(answers).encode(), PLACES, now)
    assert sent == read_open_meteo(body, PLACES, now).events
