import json

import pytest
from grpc import StatusCode

from core.weather.events import Measurements, ReadingBatch
from ingest import names
from stores.stations import registry, sensor_names
from tests.ingest.endpoints.conftest import KEY, WUNDERGROUND, rpc_error
from tests.support.fixtures import embedded_only
from tests.support.history import at

NOON = "2024-03-01T12:00:00Z"
SENSORS = {"soilMoisture.2": 31, "temperature.indoor": 21.4, "pm25": 8, "custom.poolPh": 7.2}


@pytest.fixture(autouse=True)
def _long_claim_timeout(monkeypatch):
    """Lengthens the timeout, so that a busy machine is not mistaken for a database outage."""
    monkeypatch.setattr(names, "CLAIM_TIMEOUT_SECONDS", 30)


def post(endpoints, body, key=KEY, **headers):
    return endpoints.request("/v1/telemetry", json.dumps(body), Authorization=f"Bearer {key}", **headers)


def readings_each_minute(count, **values):
    return [{"time": f"2024-03-01T12:{minute:02}:00Z", **values} for minute in range(count)]


def custom_sensors(start, stop):
    return {f"custom.n{number:03}": number for number in range(start, stop)}


def error_locations(response):
    assert response.status == 422, response.body_text
    return [(error["item"], error["field"]) for error in json.loads(response.body_text)["errors"]]


@embedded_only
async def test_sensors_arrive_alike_by_http_and_grpc_alone_and_in_a_batch(endpoints):
    sent = {"temperature": 4.2, "sensors": SENSORS}
    for count in (1, 40):
        assert (await post(endpoints, readings_each_minute(count, **sent))).status == 202
        start = at(NOON) // 1000
        await endpoints.rpc.send(
            *[{"time": {"seconds": start + 60 * minute}, **sent} for minute in range(count)]
        )

    assert [type(event) is ReadingBatch for event in await endpoints.events()] == [False, False, True, True]
    readings = await endpoints.logged()
    assert [minute.values for minute in readings] == [Measurements(4.2, sensors=SENSORS)] * 82
    assert [minute.time for minute in readings[2:]] == [
        at(minute["time"]) for minute in readings_each_minute(40)
    ] * 2


@embedded_only
async def test_a_standard_name_moves_to_its_field_and_a_null_is_not_measured(endpoints):
    sensors = {"temperature": 4, "humidity": None, "pm25": None}
    for count in (1, 20):
        await post(endpoints, readings_each_minute(count, humidity=80, sensors=sensors))
    await post(endpoints, {"temperature": 4, "humidity": 80, "sensors": {}})

    assert [item.values for item in await endpoints.logged()] == [Measurements(4, 80)] * 22


INVALID_SENSORS = [
    ({"soilMoisture.2": 101}, "soilMoisture.2", "soilMoisture.2 101 is outside 0–100 %"),
    ({"soilMosture.2": 31}, "soilMosture.2", "did you mean soilMoisture.2?"),
    ({"leak.cellar": 0.5}, "leak.cellar", "neither 0 nor 1"),
    ({"custom": 1}, "custom", "needs a name after the dot"),
    ({"pm25.a b": 1}, "pm25.a b", "needs a channel after the dot"),
    ({"humidity": 5}, "humidity", "given twice"),
    ({"pressure": 29.92}, "pressure", "outside 850–1090"),
    ({"altimeter": 1000}, "altimeter", "not a known measurement"),
    (custom_sensors(0, 300), "custom.n256", "limit of 256"),
]
NOT_IN_PROTOBUF = [
    ({"pm1": 1, "pm25": "8"}, "pm25", "got `str`"),
    ({"leak": True}, "leak", "got `bool`"),
    ({"pm52": None}, "pm52", "not a known measurement"),
    ([8], "sensors", "got `array`"),
]


@embedded_only
async def test_an_invalid_sensor_is_named_in_the_error_and_nothing_is_stored(endpoints):
    for sensors, field, message in INVALID_SENSORS + NOT_IN_PROTOBUF:
        bad = {"time": NOON, "humidity": 80, "sensors": sensors}
        for body, item in ((bad, 0), ([*readings_each_minute(30, temperature=1), bad], 30)):
            response = await post(endpoints, body)
            assert error_locations(response) == [(item, field)]
            assert message in json.loads(response.body_text)["detail"]
    good = {"time": {"seconds": 1}, "humidity": 80}
    for sensors, _, message in [*INVALID_SENSORS, ({"custom.x": float("nan")}, None, "not a finite number")]:
        for before in ([], [good] * 30):
            error = await rpc_error(endpoints.rpc.send(*before, {**good, "sensors": sensors}))
            assert error.code() == StatusCode.INVALID_ARGUMENT
            assert message in error.details()
    assert error_locations(await post(endpoints, {"sensors": {"pm25": None}})) == [(0, None)]
    assert "put it in sensors" in (await post(endpoints, {"pm25": 8})).body_text
    assert (
        "did you mean pm25? Nothing was stored."
        in (await post(endpoints, {"sensors": {"pm52": 8}})).body_text
    )

    assert await endpoints.logged() == []
    assert (await post(endpoints, {"sensors": custom_sensors(1000, 1256)})).status == 202


async def test_a_stations_257th_measurement_name_is_rejected_in_any_kind_of_request(endpoints):
    for body in (
        {"temperature": 1},
        {"sensors": custom_sensors(0, 200)},
        {"sensors": custom_sensors(150, 255)},
    ):
        assert (await post(endpoints, body)).status == 202

    one_more = {"time": NOON, "sensors": {"pm25": 8, "custom.n000": 1}}
    assert error_locations(await post(endpoints, one_more)) == [(0, "pm25")]
    assert error_locations(await post(endpoints, [*readings_each_minute(30, temperature=1), one_more])) == [
        (30, "pm25")
    ]
    assert "pm25 would exceed" in (await rpc_error(endpoints.rpc.send({"sensors": {"pm25": 8}}))).details()
    assert len(await endpoints.logged()) == 3
    assert (
        await post(endpoints, {"temperature": 1, "condition": "FOG", "sensors": custom_sensors(0, 255)})
    ).status == 202


@embedded_only
async def test_a_console_at_the_limit_loses_only_its_new_sensors(endpoints, connections, caplog):
    await connections.database.write(sensor_names.claim, "mast", custom_sensors(0, 255), 0)

    assert (await endpoints.request(f"{WUNDERGROUND}&solarradiation=5&tempf=50")).status == 200

    assert [item.values for item in await endpoints.logged()] == [Measurements(10)]
    assert "solarRadiation would exceed the limit of 256" in caplog.text


@embedded_only
async def test_a_readings_id_comes_from_its_idempotency_key_and_its_content(endpoints):
    for count in (1, 20):
        for key, temperature in (("a", 10), ("a", 10), ("b", 10), ("a", 11)):
            await post(
                endpoints, readings_each_minute(count, temperature=temperature), **{"Idempotency-Key": key}
            )
        await post(endpoints, readings_each_minute(count, temperature=10))

        first, retry, other_key, other_content, keyless = (
            item.id for item in (await endpoints.events())[-5:]
        )
        assert first == retry
        assert len({first, other_key, other_content, ""}) == 4
        assert keyless == ""


@embedded_only
async def test_sea_level_pressure_is_derived_and_an_impossible_one_is_reported(
    endpoints, connections, caplog
):
    key = "a" * 32
    await connections.database.write(registry.add_station, "peak", None, "yard", key, None, 2000)
    for count in (1, 20):
        response = await post(
            endpoints, readings_each_minute(count, temperature=17, sensors={"stationPressure": 795}), key
        )
        assert json.loads(response.body_text) == {"accepted": count, "reportEvery": 60}
        last = (await endpoints.logged())[-1]
        assert (last.values.pressure, last.altimeter) == (1000.9, 1013.3)

        response = await post(endpoints, readings_each_minute(count, sensors={"stationPressure": 1013}), key)
        assert "check the station's elevation" in json.loads(response.body_text)["warnings"][0]
        assert (await endpoints.logged())[-1].values == Measurements(sensors={"stationPressure": 1013})
    receipt = await endpoints.rpc.send({"sensors": {"stationPressure": 1013}}, key=key)

    assert "check the station's elevation" in receipt.warnings[0]
    assert caplog.text.count("station peak: stationPressure 1013 at 2000 m") == 1
