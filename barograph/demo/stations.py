"""The demo's simulated weather stations.

Like real stations, they upload their readings to `/v1/telemetry`, at the interval that its responses request.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import aiohttp
import msgspec
from sqlalchemy import Connection

from barograph.demo.simulation import StormSchedule, simulate_weather, storm_strength
from core import clock
from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.log.base import EventLog
from ingest.endpoints import telemetry
from ingest.intake import MAX_READINGS
from stores.locations import Location
from stores.stations import registration, registry

# Each station's code, and the GeoNames id of its location.
STATION_LOCATIONS = {
    "demo-miami": "4164138",
    "demo-london": "2643743",
    "demo-tokyo": "1850147",
    "demo-sydney": "2147714",
    "demo-reykjavik": "3413829",
    "demo-sao-paulo": "3448439",
    "demo-mumbai": "1275339",
    "demo-munich": "2867714",
}
HISTORY_DURATION = 30 * DAY
# Like real stations, these report early when the pressure has changed by this much.
REPORT_EARLY_HPA = 0.25

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SimulatedStation:
    location: Location
    # The API key with which the station authenticates its uploads.
    key: str


def register_all(connection: Connection, log: EventLog) -> list[SimulatedStation]:
    """Registers the demo's stations. An existing one gets a new key, because only key hashes are stored."""
    stations = []
    for code, location_id in STATION_LOCATIONS.items():
        location = registration.require_location(connection, location_id)
        if registry.stations_by_code(connection, [code]):
            key = registry.new_key()
            registration.replace_key(connection, log, code, key)
        else:
            request = registration.Registration(code, location_id, f"Simulated station in {location.name}")
            key = registration.register(connection, log, request)
        stations.append(SimulatedStation(location, key))
    return stations


async def report_all(url: str, stations: Sequence[SimulatedStation], storms: StormSchedule) -> None:
    async with aiohttp.ClientSession(url) as session, asyncio.TaskGroup() as tasks:
        for station in stations:
            tasks.create_task(report(session, station, partial(storms.latest_start, station.location.id)))


async def report(
    session: aiohttp.ClientSession, station: SimulatedStation, storm_start: Callable[[], Millis]
) -> None:
    """Uploads 30 days of history, and then reports forever. Readings that fail to send are retried.

    `storm_start` returns the start time of the latest storm at the station's location.
    """
    times = _past_times(clock.now())
    unsent = [_reading(station.location, *interval, storm_start()) for interval in pairwise(times)]
    previous_time, next_report_at, reported_pressure = times[-1], 0, 0.0
    while True:
        now = clock.now()
        reading = _reading(station.location, previous_time, now, storm_start())
        if now >= next_report_at or abs(reading["pressure"] - reported_pressure) >= REPORT_EARLY_HPA:
            unsent = [*unsent, reading][-MAX_READINGS:]
            previous_time, reported_pressure = now, reading["pressure"]
            if report_every := await _send(session, station, unsent):
                unsent, next_report_at = [], now + report_every * SECOND
        await asyncio.sleep(1)


def _past_times(now: Millis) -> list[Millis]:
    """The timestamps of the initial history: hourly, and every minute for the last one to two hours."""
    minutes_from = now // HOUR * HOUR - HOUR
    return [*range(minutes_from - HISTORY_DURATION, minutes_from, HOUR), *range(minutes_from, now, MINUTE)]


def _reading(location: Location, previous_time: Millis, time: Millis, storm_start: Millis) -> dict[str, Any]:
    """Builds the JSON of one reading. Its precipitation is the total since `previous_time`."""
    values = simulate_weather(
        location, time, storm_strength(time - storm_start), rain_over=max(0, time - previous_time)
    )
    return {"time": clock.rfc3339(time), **msgspec.to_builtins(values)}


async def _send(
    session: aiohttp.ClientSession, station: SimulatedStation, readings: list[dict[str, Any]]
) -> int | None:
    """Returns the seconds until the server wants the next report, or None if the upload failed."""
    headers = {"Authorization": f"Bearer {station.key}"}
    try:
        async with session.post(
            telemetry.PATH, json=readings, headers=headers, raise_for_status=True
        ) as response:
            return int((await response.json())["reportEvery"])
    except (aiohttp.ClientError, TimeoutError) as error:
        logger.warning("a simulated station will try again: %s", error)
        return None
