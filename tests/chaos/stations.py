"""Simulated weather stations for the chaos suite. Each resends a reading until it is acknowledged, and can
generate a steady write load.
"""

import asyncio
import random

from core.clock import now, rfc3339
from stores import locations
from stores.stations.registration import Registration, register
from tests.chaos.api import RequestFailedError, RequestType
from tests.chaos.cases import KAFKA

# Reporting does not need Postgres, because a station key that was verified once keeps working.
REPORT = RequestType("reporting", {KAFKA}, path="/v1/telemetry")


class Station:
    def __init__(self, api, code, number):
        self.code = code
        # The stations are in the South Pacific, too far apart for one's weather or alerts to propagate to
        # another's location.
        self.latitude, self.longitude = -40 - number // 20, -150 + number % 20
        self.readings = []
        self.acknowledged = []
        self._api = api
        self._key = None

    async def register(self, connections):
        """Registers the station and its location, as `barograph station add` does."""
        site = locations.site(self.code, self.code, self.latitude, self.longitude, "UTC")
        self._key = await connections.database.write(register, connections.log, Registration(self.code, site))

    def queue_reading(self, time, **values):
        """Queues a reading. Each has 1 mm of rain, so that a reading that is counted twice shows in the
        totals.
        """
        self.readings.append({"time": rfc3339(time), "precipitation": 1, **values})

    async def report(self):
        """Sends the queued readings, and returns once all are acknowledged."""
        while unsent := self.readings[len(self.acknowledged) :]:
            try:
                await self._api.send(REPORT, unsent, token=self._key)
            except RequestFailedError as error:
                await asyncio.sleep(error.retry_after)
            else:
                self.acknowledged += unsent

    async def send_again(self):
        """Resends every acknowledged reading, as a station should after a report of lost data."""
        for start in range(0, len(self.acknowledged), 500):
            await self._api.send_with_retries(REPORT, self.acknowledged[start : start + 500], token=self._key)

    async def report_steadily(self, stopping):
        """Sends one reading a second, with values that raise no alert. Returns once `stopping` is set and the
        remaining readings are sent.
        """
        await asyncio.sleep(random.Random(self.code).random())
        reporting = None
        async with asyncio.TaskGroup() as tasks:
            while not stopping.is_set():
                self.queue_reading(now(), temperature=12, pressure=1013, windSpeed=4)
                if reporting is None or reporting.done():
                    reporting = tasks.create_task(self.report())
                await asyncio.wait([tasks.create_task(stopping.wait())], timeout=1)
