import asyncio
import json

from barograph.demo import stations as demo
from core import clock
from core.clock import MINUTE, rfc3339
from core.runtime.tasks import stop
from stores import locations
from stores.stations import registry
from tests.ingest.endpoints.conftest import (
    KEY,
    client_limits,  # noqa: F401
    endpoints,  # noqa: F401
    rates,  # noqa: F401
)
from tests.support.fixtures import embedded_only, eventually
from tests.workers.alerts.helpers import feed


@embedded_only
async def test_http_and_grpc_return_the_reporting_interval_for_the_weather_and_battery(endpoints, working):  # noqa: F811
    start = clock.now() - 100 * MINUTE

    async def intervals_after(minute, **values):
        await endpoints.post(json.dumps({"time": rfc3339(start + minute * MINUTE), **values}))
        await feed(working)
        by_http = json.loads((await endpoints.post('{"humidity": 50}')).body_text)["reportEvery"]
        return by_http, (await endpoints.rpc.send({"humidity": 50})).report_every

    assert await intervals_after(0, windSpeed=5) == (60, 60)
    assert await intervals_after(1, windSpeed=35) == (1, 1)
    assert await intervals_after(2, windSpeed=5, batteryVoltage=11.2) == (10, 10)
    assert await intervals_after(32, windSpeed=5) == (60, 60)


@embedded_only
async def test_a_simulated_station_follows_the_requested_reporting_interval(endpoints, connections):  # noqa: F811
    await connections.database.write(registry.set_statuses, {"mast": registry.Status(report_every=1)})
    place = (await connections.database.read(locations.by_ids, ["yard"]))["yard"]
    station, last_storm = demo.SimulatedStation(place, KEY), clock.now() - 10 * MINUTE

    async def requests():
        return len({reading.received_at for reading in await endpoints.logged()})

    async def has_sped_up():
        return await requests() >= 2

    reporting = asyncio.create_task(demo.report(endpoints.session, station, lambda: last_storm))
    try:
        await eventually(has_sped_up)
        await connections.database.write(registry.set_statuses, {"mast": registry.Status()})
        before = await requests()
        await asyncio.sleep(3.5)
        # One request may already have been in flight, and only the next one learns the new interval.
        assert await requests() <= before + 2
    finally:
        await stop(reporting)
