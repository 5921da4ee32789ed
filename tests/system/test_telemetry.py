"""End-to-end tests of `POST /v1/telemetry`, the JSON endpoint to which stations send readings."""

from datetime import UTC, datetime, timedelta

import pytest

NOON = "2024-03-01T12:00:00Z"
RAW = """query ($id: ID!) { station(id: $id) {
  series(from: "2024-01-01T00:00:00Z", to: "2100-01-01T00:00:00Z", step: RAW) { temperature humidity }
} }"""


@pytest.fixture(scope="module")
def key(deployment):
    return deployment.add_site("refused")


async def stored(client, station, last_temperature):
    """Waits until a reading with `last_temperature` is stored, and returns all of the station's readings."""

    def has_last_reading(data):
        return last_temperature in [point["temperature"] for point in data["station"]["series"]]

    return (await client.until(RAW, has_last_reading, id=station))["station"]["series"]


async def test_repeats_change_nothing_and_corrections_merge_by_field(deployment, client):
    key = deployment.add_site("repeats")
    first = {"time": NOON, "temperature": 4, "humidity": 81}
    reformatted = {"humidity": 81.0, "temperature": 4.0, "time": "2024-03-01T13:00:00+01:00"}
    for body in (first, {"time": NOON, "temperature": 5}, [reformatted]):
        assert (await client.report(key, body)).json_body == {"accepted": 1, "reportEvery": 60}
    for _ in range(2):
        assert (await client.report(key, {"temperature": 6}, **{"Idempotency-Key": "once"})).status == 202
    await client.report(key, {"temperature": 7})

    points = await stored(client, "repeats", 7)

    assert [tuple(point.values()) for point in points] == [(5, 81), (6, None), (7, None)]


async def test_a_new_idempotency_key_restores_an_earlier_value_and_a_retry_does_not(deployment, client):
    key = deployment.add_site("restored")
    for minute, count in (("00", 1), ("01", 20)):
        times = [f"2024-03-01T12:{minute}:{second:02}Z" for second in range(count)]
        for name, temperature in (("a", 10), ("b", 49.5), ("c", 10), ("b", 49.5), (None, 49.5)):
            body = [{"time": time, "temperature": temperature} for time in times]
            await client.report(key, body, **{"Idempotency-Key": name} if name else {})
    await client.report(key, {"temperature": 7})

    points = await stored(client, "restored", 7)

    assert [point["temperature"] for point in points] == [10] * 21 + [7]


def in_an_hour():
    return (datetime.now(UTC) + timedelta(hours=1)).isoformat()


BAD_REQUESTS = {
    "not JSON": (b"temperature=4", 400, None),
    "cut short": (b'[{"temperature": "x"', 400, None),
    "no body": (b"", 400, None),
    "NaN": (b'{"temperature": NaN}', 400, None),
    "nested": (b"[" * 100_000, 400, None),
    "too many": ([{"time": NOON, "temperature": 1}] * 5001, 413, None),
    "empty array": ([], 422, None),
    "no object": (4, 422, (0, None)),
    "no measurement": ({"time": NOON}, 422, (0, None)),
    "impossible": ([{"time": NOON, "humidity": 5}, {"time": NOON, "pressure": 29.92}], 422, (1, "pressure")),
    "wind": ({"windGust": 999}, 422, (0, "windGust")),
    "huge": (b'{"temperature": 1e999}', 422, (0, "temperature")),
    "text": ({"temperature": "4"}, 422, (0, "temperature")),
    "boolean": ({"temperature": True}, 422, (0, "temperature")),
    "unknown field": ({"temperature": 4, "wind_speed": 3}, 422, (0, "wind_speed")),
    "ahead": ({"time": in_an_hour(), "temperature": 4}, 422, (0, "time")),
    "year one": ({"time": "0001-01-01T00:00:00+14:00", "temperature": 4}, 422, (0, "time")),
    "no offset": ({"time": "2024-03-01T12:00:00", "temperature": 4}, 422, (0, "time")),
    "array without time": ([{"temperature": 4}], 422, (0, "time")),
    "rain without time": ({"precipitation": 1}, 422, (0, "time")),
}


async def test_a_bad_request_is_rejected_by_item_and_field_and_stores_nothing(client, key):
    for name, (body, status, error_position) in BAD_REQUESTS.items():
        response = await client.report(key, body)
        assert (response.status, response.content_type) == (status, "application/problem+json"), name
        assert [(e["item"], e["field"]) for e in response.json_body["errors"]] == (
            [error_position] if error_position else []
        ), name
    await client.report(key, {"temperature": 1})

    assert await stored(client, "refused", 1) == [{"temperature": 1, "humidity": None}]


async def test_a_body_that_is_too_large_is_rejected(client, key):
    assert (await client.report(key, b" " * (4 * 2**20 + 1))).status == 413


async def test_only_a_stations_current_key_is_accepted(deployment, client):
    async def status(key):
        return (await client.report(key, {"temperature": 1})).status

    first = deployment.add_site("keys")
    assert [await status(first), await status("guess"), await status("")] == [202, 401, 401]
    second = deployment.run("station", "rotate", "keys")
    assert [await status(first), await status(second)] == [401, 202]
    deployment.run("station", "revoke", "station:keys")
    assert await status(second) == 401
    assert "keys\tkeys\trevoked\t" in deployment.run("station", "list")
