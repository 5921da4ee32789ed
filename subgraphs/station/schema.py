"""The station subgraph's root fields.

A station's code is its id without the `station:` prefix, and its key is the secret with which it uploads
readings. Operators are the installation's administrators. `sliced_by` and `assumed_size` declare a list's
length for query cost estimates.
"""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import strawberry

from stores.stations import registration, registry
from subgraphs.shared.access import operators_only, require_operator
from subgraphs.shared.arguments import checked_range, none_if_unset
from subgraphs.shared.errors import not_found
from subgraphs.shared.schema import assumed_size, sliced_by, subgraph_schema
from subgraphs.station.arguments import MAX_PAGE, decode_cursor
from subgraphs.station.types import ConsumerLag, Info, NewStation, Station, StationConnection, StationInput

T = TypeVar("T")


@strawberry.type
class Query:
    @strawberry.field
    async def station(self, info: Info, id: strawberry.ID) -> Station | None:
        return await Station.resolve_reference(info, id)

    @strawberry.field(
        name="stations",
        description="Lists the stations, ordered by code. Operators only.",
        directives=[operators_only(), sliced_by("first", "edges", "nodes")],
    )
    async def page(
        self, info: Info, first: int = 50, after: str | None = strawberry.UNSET
    ) -> StationConnection | None:
        require_operator(info)
        checked_range("first", first, 0, MAX_PAGE)
        # One extra station is read, to learn whether there is a next page.
        records = await info.context.database.read(
            registry.list_stations, decode_cursor(after) if after else "", first + 1
        )
        return StationConnection.from_page(records, first, after or None)

    @strawberry.field(
        description="The lag of each consumer that has ever processed a message, largest first. Operators "
        "only.",
        directives=[operators_only(), assumed_size(20)],
    )
    async def consumer_lags(self, info: Info) -> list[ConsumerLag] | None:
        require_operator(info)
        return [ConsumerLag.from_record(lag) for lag in await info.context.lags.load(info.context.now) or ()]


@strawberry.type
class Mutation:
    @strawberry.field(
        description="Registers a station and returns its key, which is returned only once. Operators only.",
        directives=[operators_only()],
    )
    async def register_station(self, info: Info, input: StationInput) -> NewStation:
        require_operator(info)
        connections = info.context.connections
        # This runs in a thread because looking up a new location's time zone reads files.
        request = await asyncio.to_thread(input.registration)
        key = await _or_not_found(connections.database.write(registration.register, connections.log, request))
        return NewStation(station=await _reload_station(info, input.id), key=key)

    @strawberry.field(
        description="Replaces a station's key, and reactivates the station if it was revoked. Operators "
        "only.",
        directives=[operators_only()],
    )
    async def rotate_station_key(self, info: Info, id: strawberry.ID) -> NewStation:
        require_operator(info)
        key = registry.new_key()
        await _or_not_found(registration.replace_key_everywhere(info.context.connections, id, key))
        return NewStation(station=await _reload_station(info, id), key=key)

    @strawberry.field(
        description="Disables a station's key. Its readings remain. Operators only.",
        directives=[operators_only()],
    )
    async def revoke_station(self, info: Info, id: strawberry.ID) -> Station:
        require_operator(info)
        # A station whose key is None is revoked.
        await _or_not_found(registration.replace_key_everywhere(info.context.connections, id, None))
        return await _reload_station(info, id)

    @strawberry.field(
        description="Sets how often, in seconds, the station is asked to report. The response to each upload "
        "carries this as `reportEvery`. With null, Barograph chooses the interval. Operators only.",
        directives=[operators_only()],
    )
    async def set_report_every(
        self, info: Info, id: strawberry.ID, seconds: int | None = strawberry.UNSET
    ) -> Station:
        require_operator(info)
        connections = info.context.connections
        interval = none_if_unset(seconds)
        await _or_not_found(
            connections.database.write(registration.set_report_every, connections.log, id, interval)
        )
        return await _reload_station(info, id)


async def _or_not_found(change: Awaitable[T]) -> T:
    """Awaits the change, and turns an unknown id into a NOT_FOUND error."""
    try:
        return await change
    except registration.UnknownIdError as error:
        raise not_found(str(error)) from None


async def _reload_station(info: Info, id: str) -> Station:
    return Station.from_record(await info.context.database.read(registration.require_station, id))


schema = subgraph_schema(Query, Mutation)
