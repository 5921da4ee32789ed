"""Simulated stations, forecasts and storms at real places, for `serve --demo`."""

from functools import partial
from ipaddress import ip_address

from barograph.demo import forecasts, robot, safety, stations
from barograph.demo.routes import add_routes
from barograph.demo.storms import Storms
from barograph.demo.welcome import welcome
from barograph.serving.process import Process
from barograph.serving.server import Address
from core import clock
from core.connections import Connections
from core.tasks import keep_running, until_available


async def add_demo(process: Process, connections: Connections, address: Address, is_first: bool) -> None:
    """Adds the demo's routes to every server process, and starts the simulation in the first one."""
    database, settings = connections.database, connections.settings
    real_data_reason = await until_available("the demo", partial(database.read, safety.real_data))
    read_only_reason = safety.exposure(ip_address(address.host), settings) or real_data_reason
    storms = Storms(settings.data / "demo-storms", tuple(stations.PLACES.values()))
    add_routes(process, connections, storms, read_only_reason)
    if not is_first:
        return
    simulated = await until_available(
        "the demo", partial(database.write, stations.register_all, connections.log)
    )
    locations = {station.place.id: station.place for station in simulated}

    def start_simulation() -> None:
        storm_location = locations[storms.begin_first(clock.now())]
        print(welcome(address.url, storm_location, len(locations), settings, read_only_reason), flush=True)
        process.start(keep_running("the demo's storms", storms.keep_coming))
        process.start(stations.report_all(address.url, simulated, storms))
        # Both are skipped beside real data: simulated forecasts would replace real ones, and simulated posts
        # would reach real users.
        if not real_data_reason:
            issue_forecasts = partial(forecasts.keep_issuing, connections.log, list(locations.values()))
            process.start(keep_running("the demo's forecasts", issue_forecasts))
            if "/graphql" in process.routes:
                post = partial(robot.keep_posting, connections, address.url, storms)
                process.start(keep_running("the demo's robot", post))

    process.once_listening.append(start_simulation)
