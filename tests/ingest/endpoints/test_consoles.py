import asyncio
import json
import logging
from urllib.parse import urlencode

import pytest

from core.clock import now
from core.weather.events import Measurements
from stores.history import summaries
from stores.history.spans import Span
from tests.ingest.endpoints.conftest import KEY, WUNDERGROUND
from tests.support.external_data import shared_path
from tests.support.fixtures import embedded_only
from tests.support.history import at, record

pytestmark = embedded_only
ECOWITT = f"/v1/ecowitt/{KEY}"
LOGIN = f"ID=mast&PASSWORD={KEY}"
REAL = {
    "ambweather": ("2022-11-26T22:25:29Z", (12.111, 30, 1002.913, 2.012, 3.085, 99, None, 1239.799, 0)),
    "gw1100b": ("2021-08-23T23:13:41Z", (33, 48, 990.316, None, None, None, None, 1232.002)),
    "gw2000a_2": ("2022-04-20T19:14:47Z", (15.389, 65, 1011.514, 1.001, 1.699, 327, None, 99.289, 0)),
}


async def test_real_consoles_give_the_right_values_by_post_and_by_get(endpoints):
    for name, (time, values) in REAL.items():
        fields = json.loads(shared_path(f"weather/pws/decoded-{name}.json").read_text())
        assert (await endpoints.request(ECOWITT, fields)).status == 200
        for separator in ("?", "/?", "&", ""):
            assert (await endpoints.request(ECOWITT + separator + urlencode(fields))).status == 200
        stored = (await endpoints.logged())[-5:]
        expected = Measurements(*values, sensors=stored[0].values.sensors)
        assert [(reading.time, reading.values) for reading in stored] == [(at(time), expected)] * 5
        assert len(expected.sensors) > 10


async def test_an_upload_of_indoor_sensors_alone_is_stored(endpoints):
    await endpoints.request(ECOWITT, {"PASSKEY": "1234", "tempinf": 68, "humidityin": 40})
    [reading] = await endpoints.logged()
    assert reading.values == Measurements(sensors={"temperature.indoor": 20, "humidity.indoor": 40})


async def test_every_variant_of_a_weather_underground_upload_gives_the_same_reading(endpoints):
    targets = [
        f"php?{LOGIN}&dateutc=2016-01-04+21:02:35&tempf=50&action=updateraw",
        f"php{LOGIN}&dateutc=2016-01-04%2021%3A02%3A35&tempf=50&action=updateraww",
        f"asp?{LOGIN}&dateutc=2016-1-4%2021:2:35&tempf=50&tempf=-9999&realtime=1&rtfreq=2.5",
        f"php?{LOGIN}&dateutc=2016-1-4%2B21:2:35&outtemp=10.0&softwaretype=HP1001",
    ]
    for target in targets:
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", (await endpoints.request("/healthz")).url.port
        )
        writer.write(f"GET /weatherstation/updateweatherstation.{target} HTTP/1.0\r\n\r\n".encode())
        assert (await reader.read()).endswith(b"\r\n\r\nsuccess\n"), target
        writer.close()

    stored = [(reading.time, reading.values) for reading in await endpoints.logged()]
    assert stored == [(at("2016-01-04T21:02:35Z"), Measurements(temperature=10))] * 4


async def test_the_metric_dialect_is_not_converted(endpoints):
    await endpoints.request(
        f"{WUNDERGROUND}&outhumi=57&absbaro=1010&relbaro=1034&windspeed=3&windgust=4&dailyrain=6"
    )
    [reading] = await endpoints.logged()
    assert reading.values == Measurements(
        None, 57, 1034, 3, 4, precipitation_total=6, sensors={"stationPressure": 1010}
    )


async def test_good_fields_are_kept_and_bad_ones_are_logged_once(endpoints, caplog):
    for rest in ("lightning=&humidity=-9999", *["baromin=1013&winddir=north"] * 3):
        response = await endpoints.request(f"{WUNDERGROUND}&dateutc=now&tempf=50&{rest}")
        assert (response.status, response.body_text) == (200, "success\n")

    assert [reading.values for reading in await endpoints.logged()] == [Measurements(temperature=10)] * 4
    [line] = [line for line in caplog.messages if line.startswith("station mast")]
    assert "winddir is not a number" in line
    assert "outside 850–1090" in line


async def test_a_time_years_ahead_is_rejected_and_the_next_reading_is_accepted(endpoints):
    started_at = now()
    assert (await endpoints.request(f"{WUNDERGROUND}&dateutc=2036-02-07+06:28:16&tempf=32")).status == 422
    assert (await endpoints.request(f"{WUNDERGROUND}&dateutc=now&tempf=50")).status == 200
    [reading] = await endpoints.logged()
    assert reading.values.temperature == 10
    assert started_at <= reading.time == reading.received_at <= now()


COUNTERS = {
    "spike": ("totalrainin", {"12:00": 20.66, "12:01": 76.22, "12:02": 20.66}, [0]),
    "midnight": (
        "dailyrainin",
        {"03:00": 0, "03:30": 0.25, "04:00": 0.25, "04:55": 0.25, "05:05": 0, "05:30": 0.01},
        [6.35, 0.254],
    ),
    "gap": ("dailyrainin=0&totalrainin", {"12:00": 1, "12:30": -9999, "13:00": 1}, [0]),
}


@pytest.mark.parametrize("case", COUNTERS)
async def test_rain_counters_become_the_rain_of_each_local_day(endpoints, connections, case):
    name, counts, expected = COUNTERS[case]
    for time, count in counts.items():
        await endpoints.request(f"{WUNDERGROUND}&dateutc=2024-06-01+{time}:00&rainin=0.25&{name}={count}")
    await record(connections, await endpoints.logged())

    [days] = await connections.database.read(summaries.days_within, [Span("yard", "mast", 0, 2**31 - 1)])
    assert [day.summary.precipitation for day in days] == pytest.approx(expected)


async def test_rejected_uploads_store_nothing_and_no_key_appears_in_a_log_or_response(endpoints, caplog):
    caplog.set_level(logging.DEBUG)
    statuses = {
        f"/v1/ecowit/{KEY}": 404,
        f"/weatherstation/update.php{LOGIN}": 404,
        f"/v1/ecowitt/x{KEY}?tempf=50": 401,
        f"{WUNDERGROUND}&ID=other&tempf=50": 401,
        f"{WUNDERGROUND}&PASSWORD=&tempf=50": 401,
        f"{WUNDERGROUND}&tempf=50&dateutc={KEY}": 422,
        f"{WUNDERGROUND}&tempf=50PASSWORD={KEY}": 200,
        WUNDERGROUND + "&a=1" * 500: 413,
        WUNDERGROUND + "a" * 2**14: 414,
    }
    for target, status in statuses.items():
        response = await endpoints.request(target)
        assert response.status == status, target[:120]
        assert KEY not in f"{response.body_text}{response.headers}{caplog.text}"
    assert (await endpoints.request(ECOWITT, b"a" * (2**14 + 1))).status == 413
    assert await endpoints.logged() == []
