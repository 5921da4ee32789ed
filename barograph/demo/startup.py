"""Starts the demo in a server process, and prints its welcome text.

The demo runs simulated stations, forecasts and storms, and a robot user that posts about the storms.
"""

import shlex
from functools import partial
from ipaddress import ip_address

from barograph.demo import robot, safety, simulation, stations, surroundings, visitor
from barograph.demo.routes import add_routes
from barograph.demo.simulation import StormSchedule
from barograph.serving.process import Process
from barograph.serving.server import Address
from core import clock
from core.connections import Connections
from core.runtime.tasks import keep_running, retry_until_available
from core.settings import Settings
from stores.locations import Location


async def add_demo(process: Process, connections: Connections, address: Address, is_first: bool) -> None:
    """Adds the demo's routes to every server process, and starts the simulation in the first one."""
    database, settings = connections.database, connections.settings
    # If the database has real data or other machines may reach the server, the demo is read-only: visitors
    # cannot sign in with one click or start storms. `read_only_reason` then says why, and is otherwise None.
    real_data_reason = await retry_until_available(
        "the demo", partial(database.read, safety.describe_real_data)
    )
    read_only_reason = safety.exposure_reason(ip_address(address.host), settings) or real_data_reason
    storms = StormSchedule(settings.data / "demo-storms", tuple(stations.STATION_LOCATIONS.values()))
    add_routes(process, connections, storms, read_only_reason)
    if not is_first:
        return
    simulated_stations = await retry_until_available(
        "the demo", partial(database.write, stations.register_all, connections.log)
    )
    locations = {station.location.id: station.location for station in simulated_stations}

    async def issue_forecasts() -> None:
        with_stations = list(locations.values())
        cities = await database.read_heavy(surroundings.choose_cities, with_stations)
        await simulation.keep_issuing_forecasts(connections.log, with_stations + cities)

    def start_simulation() -> None:
        storm_location = locations[storms.schedule_first(clock.now())]
        print(
            welcome_text(address.url, storm_location, len(locations), settings, read_only_reason), flush=True
        )
        process.start(keep_running("the demo's storms", storms.keep_scheduling))
        process.start(stations.report_all(address.url, simulated_stations, storms))
        # Forecasts, warnings and posts are skipped if the database has real data. Simulated forecasts would
        # replace real ones, and simulated warnings and posts would reach real users.
        if not real_data_reason:
            process.start(keep_running("the demo's forecasts", issue_forecasts))
            issue_warnings = partial(surroundings.keep_issuing_warnings, connections.log)
            process.start(keep_running("the demo's warnings", issue_warnings))
            if "/graphql" in process.routes:
                post_reports = partial(robot.keep_posting, connections, address.url, storms)
                process.start(keep_running("the demo's robot", post_reports))
                if not read_only_reason:
                    add_examples = partial(visitor.add_examples, connections, address.url)
                    process.start(retry_until_available("the demo's examples", add_examples))

    process.on_listening.append(start_simulation)


def welcome_text(
    url: str, storm_location: Location, station_count: int, settings: Settings, read_only_reason: str | None
) -> str:
    """The text that the demo prints when it starts."""
    return f"""
The demo's weather is simulated: {station_count} stations at real places, with a month of history.
A storm reaches {storm_location.name} in about 20 seconds. Watch it come in the console:

  {url}/
{_token_instructions(settings, read_only_reason) if read_only_reason else ""}
Or open {url}/graphql and try:

  {{ locations(search: "{storm_location.name}", first: 1) {{ name current {{ temperature pressure windGust }} alerts {{ headline }} }} }}

or follow its alerts:

  curl -N {url}/graphql -H 'Accept: text/event-stream' -H 'Content-Type: application/json' \\
    -d '{{"query": "subscription {{ alerts(locationIds: [{storm_location.id}]) {{ change alert {{ headline }} }} }}"}}'
"""  # noqa: E501


def _token_instructions(settings: Settings, read_only_reason: str) -> str:
    return f"""
One-click sign-in is off, because {read_only_reason}. Paste a token instead:

  BAROGRAPH_DATA={shlex.quote(str(settings.data))} barograph token --sub NAME --scope admin
"""
