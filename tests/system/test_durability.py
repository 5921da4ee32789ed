"""Tests that an acknowledged reading is never lost or duplicated when Barograph or Kafka is killed."""

import asyncio
import itertools
import time

import aiohttp

from core.clock import SECOND, now, rfc3339
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import eventually, seeded_embedded_settings

READINGS = """query ($id: ID!, $from: DateTime!, $to: DateTime!) { station(id: $id) {
  raw: series(from: $from, to: $to, step: RAW) { time }
  hours: series(from: $from, to: $to) { precipitation }
} }"""


class Load:
    """Stations that send readings continuously. Each reading has 1 mm of rain, so any reading that is counted
    twice shows in the total.
    """

    def __init__(self, client, keys):
        self.acknowledged = {code: set() for code in keys}
        self._client = client
        self._start = (now() // SECOND - 86_400) * SECOND
        self._seconds = itertools.count()
        self._senders = [
            asyncio.create_task(self._send(*station)) for station in keys.items() for _ in range(3)
        ]

    async def _send(self, code, key):
        while True:
            sent_at = rfc3339(self._start + next(self._seconds) * SECOND)
            try:
                if (await self._client.report(key, {"time": sent_at, "precipitation": 1})).status == 202:
                    self.acknowledged[code].add(sent_at)
            except aiohttp.ClientError:
                await asyncio.sleep(0.1)
            await asyncio.sleep(0.005)

    async def wait_for_more(self, by):
        goal = sum(map(len, self.acknowledged.values())) + by
        await eventually(lambda: sum(map(len, self.acknowledged.values())) >= goal, 60)

    async def check_each_is_stored_once(self):
        for sender in self._senders:
            sender.cancel()
        span = {"from": rfc3339(self._start - 3600 * SECOND), "to": rfc3339(now())}
        for code, acknowledged in self.acknowledged.items():

            def is_complete(data, acknowledged=acknowledged):
                times = [point["time"] for point in data["station"]["raw"]]
                rain = sum(hour["precipitation"] for hour in data["station"]["hours"])
                return acknowledged <= set(times) and len(set(times)) == len(times) == rain

            await self._client.until(READINGS, is_complete, id=code, **span)


async def test_after_kill_9_under_load_every_acknowledged_reading_is_stored_once(deployment, client):
    load = Load(client, {code: deployment.add_site(code) for code in ("load-a", "load-b")})

    for _ in range(2):
        await load.wait_for_more(by=400)
        await asyncio.to_thread(deployment.kill)
        await asyncio.to_thread(deployment.start)
    await load.wait_for_more(by=50)

    await load.check_each_is_stored_once()


async def test_with_kafka_stopped_the_ingest_endpoint_returns_503_and_then_recovers(own_servers, tmp_path):
    own_servers.start("kafka")
    settings = seeded_embedded_settings(tmp_path, kafka=own_servers.address("kafka"), kafka_partitions=2)
    with Deployment(settings, tmp_path) as deployment:
        key = deployment.add_site("outage")
        deployment.start()
        async with open_client(deployment.url) as client:
            load = Load(client, {"outage": key})
            await load.wait_for_more(by=100)
            await asyncio.to_thread(own_servers.kill, "kafka")

            for _ in range(2):
                began = time.monotonic()
                response = await client.report(key, {"batteryVoltage": 12, "time": "2020-01-01T00:00:00Z"})
                assert time.monotonic() - began < 3
                assert (response.status, response.headers["Retry-After"]) == (503, "2")

            await asyncio.to_thread(own_servers.start, "kafka")
            await load.wait_for_more(by=100)
            await load.check_each_is_stored_once()
