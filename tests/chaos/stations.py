"""Stations that keep each reading until it is acknowledged, and the steady load that they make."""

import asyncio
import random

from core.clock import now, rfc3339
from stores import locations
from stores.registration import Registration, register
from tests.chaos.api import Kind, RefusedError
from tests.chaos.cases import KAFKA

# Not Postgres: a key that has been verified goes on working.
REPORT = Kind("reporting", {KAFKA}, path="/v1/telemetry")


class Station:
    def __init__(self, api, code, number):
        self.code = code
        # In the South Pacific, and too far apart for one to borrow another's weather.
        self.latitude, self.longitude = -40 - number // 20, -150 + number % 20
        self.taken = []
        self.acknowledged = []
        self._api = api
        self._key = None

    async def register(self, connections):
        """As `barograph station add` does."""
        site = locations.site(self.code, self.code, self.latitude, self.longitude, "UTC")
        self._key = await connections.database.write(register, connections.log, Registration(self.code, site))

    def take(self, time, **values):
        """Each reading has 1 mm of rain, so that one which counts twice shows in the sums."""
        self.taken.append({"time": rfc3339(time), "precipitation": 1, **values})

    async def report(self):
        """Returns once all that it has taken is acknowledged."""
        while unsent := self.taken[len(self.acknowledged) :]:
            try:
                await self._api.send(REPORT, unsent, token=self._key)
            except RefusedError as error:
                await asyncio.sleep(error.retry_after)
            else:
                self.acknowledged += unsent

    async def send_again(self):
        """All that has been acknowledged, as after a report of lost data."""
        for start in range(0, len(self.acknowledged), 500):
            await self._api.insist(REPORT, self.acknowledged[start : start + 500], token=self._key)

    async def measure_calm(self, stopping):
        """A reading a second, and no reason for any alert, until it is told to stop and has sent them all."""
        await asyncio.sleep(random.Random(self.code).random())
        reporting = None
        async with asyncio.TaskGroup() as tasks:
            while not stopping.is_set():
                self.take(now(), temperature=12, pressure=1013, windSpeed=4)
                if reporting is None or reporting.done():
                    reporting = tasks.create_task(self.report())
                await asyncio.wait([tasks.create_task(stopping.wait())], timeout=1)
