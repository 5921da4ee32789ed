"""A write load for system tests: concurrent senders post readings for one station continuously, and record
which readings were acknowledged.
"""

import asyncio
import itertools
from contextlib import asynccontextmanager

import aiohttp

from core import clock
from core.runtime.tasks import stop
from tests.support.fixtures import eventually

SERIES = """query ($id: ID!, $from: DateTime!, $to: DateTime!) {
    station(id: $id) { series(from: $from, to: $to, step: RAW) { time } } }"""


class Load:
    def __init__(self):
        self.began = clock.now() // clock.HOUR * clock.HOUR - 6 * clock.HOUR
        self.acknowledged, self.rejected = set(), []
        self._times = itertools.count(self.began, clock.SECOND)

    def next_time(self):
        return next(self._times)

    async def wait_for_more(self, by=30):
        """Waits until `by` more readings have been acknowledged."""
        target = len(self.acknowledged) + by
        await eventually(lambda: len(self.acknowledged) >= target, 60)

    @asynccontextmanager
    async def running(self, client, key, senders=8):
        tasks = [asyncio.create_task(self._send(client, key)) for _ in range(senders)]
        try:
            await self.wait_for_more()
            yield
        finally:
            await stop(*tasks)

    async def stored(self, client, station):
        """Waits until every acknowledged reading is stored, and returns the times of all the station's stored
        readings.
        """
        span = {"from": clock.rfc3339(self.began), "to": clock.rfc3339(self.next_time())}

        def times(data):
            return {point["time"] for point in data["station"]["series"]}

        return times(
            await client.until(SERIES, lambda data: self.acknowledged <= times(data), id=station, **span)
        )

    async def _send(self, client, key):
        while True:
            time = clock.rfc3339(self.next_time())
            try:
                response = await client.report(key, {"time": time, "temperature": 20})
            except aiohttp.ClientConnectionError:
                await asyncio.sleep(0.2)
                continue
            if response.status == 202:
                self.acknowledged.add(time)
            else:
                self.rejected.append(time)
            # The pause keeps the total under the 10,000 readings that one query can return.
            await asyncio.sleep(0.03)
