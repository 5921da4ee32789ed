"""The station subgraph's GraphQL types, for stations, their registration, and the lag of
background workers.
"""

from typing import Self

import strawberry

from core.errors import BadInputError
from core.events.changes import tag
from stores.bookkeeping import lags
from stores.stations import registry
from stores.stations.registration import Registration, choose_location
from subgraphs.shared.arguments import none_if_unset
from subgraphs.shared.nodes import Node, PageInfo, node_id, node_key, page_info
from subgraphs.shared.schema import MAX_INT, DateTime, assumed_size
from subgraphs.station.arguments import encode_cursor
from subgraphs.station.loaders import Loaders

Info = strawberry.Info[Loaders, None]


@strawberry.federation.type(keys=["id"], description="A registered weather station that sends readings.")
class Station(Node):
    code: str = strawberry.field(description="The id without its `station:` prefix.")
    name: str | None
    location: "Location | None"
    report_every: int = strawberry.field(
        description="The interval, in seconds, at which the station is asked to report: by default 60 in "
        "calm weather and 1 in a storm."
    )
    last_seen_at: DateTime | None = strawberry.field(description="When the station's last reading arrived.")
    battery_voltage: float | None
    revoked: bool = strawberry.field(description="Whether the station's key has been disabled.")

    @classmethod
    def from_record(cls, station: registry.Station) -> Self:
        last_seen_at = station.status.last_seen_at
        return cls(
            id=node_id("station", station.code),
            code=station.code,
            name=station.name,
            location=Location(id=strawberry.ID(station.location)),
            report_every=station.report_every,
            last_seen_at=None if last_seen_at is None else DateTime(last_seen_at),
            battery_voltage=station.status.battery_voltage,
            revoked=station.revoked,
        )

    @classmethod
    async def resolve_reference(cls, info: Info, id: strawberry.ID) -> Self | None:
        code = node_key("station", id)
        # The response may be cached until a change to this tag (a name for the station's data) is published.
        info.context.depends_on(tag("station", code))
        station = await info.context.by_code.load(code)
        return cls.from_record(station) if station else None


@strawberry.type
class StationEdge:
    cursor: str
    node: Station


@strawberry.type
class StationConnection:
    edges: list[StationEdge]
    nodes: list[Station]
    page_info: PageInfo

    @classmethod
    def from_page(cls, records: list[registry.Station], first: int, after: str | None) -> Self:
        """`records` has one station more than `first` if there is a next page."""
        nodes = [Station.from_record(station) for station in records[:first]]
        cursors = [encode_cursor(node.code) for node in nodes]
        return cls(
            edges=[
                StationEdge(cursor=cursor, node=node) for cursor, node in zip(cursors, nodes, strict=True)
            ],
            nodes=nodes,
            page_info=page_info(cursors, len(records) > first, after),
        )


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID

    @strawberry.field(
        description="The stations at this location, ordered by code.", directives=[assumed_size(10)]
    )
    async def stations(self, info: Info) -> list[Station] | None:
        records = await info.context.by_location.load(self.id) or ()
        info.context.depends_on(
            tag("stations", self.id), *(tag("station", station.code) for station in records)
        )
        return [Station.from_record(station) for station in records]


@strawberry.input(
    description="`id` is the station's code, which you choose. It must not be all digits or the id of an "
    "existing location. Give `locationId` to put the station at an existing location. Or give `name`, "
    "`latitude` and `longitude` to create a new location (a site), whose id is the station's code."
)
class StationInput:
    id: strawberry.ID
    location_id: strawberry.ID | None = strawberry.UNSET
    name: str | None = strawberry.UNSET
    latitude: float | None = strawberry.UNSET
    longitude: float | None = strawberry.UNSET
    time_zone: str | None = strawberry.UNSET

    def registration(self) -> Registration:
        """Builds the request to register the station, at an existing location or at a new one."""
        name, point = (
            none_if_unset(self.name),
            (none_if_unset(self.latitude), none_if_unset(self.longitude)),
        )
        location = choose_location(
            self.id, none_if_unset(self.location_id), name, point, none_if_unset(self.time_zone)
        )
        if location is None:
            raise BadInputError("give either `locationId`, or `name` with `latitude` and `longitude`")
        return Registration(self.id, location, name)


@strawberry.type
class NewStation:
    station: Station
    key: str = strawberry.field(
        description="The secret with which the station sends readings. It is returned only once."
    )


@strawberry.type(
    description="How far one consumer (a background worker) is behind on one topic of the event log."
)
class ConsumerLag:
    consumer: str
    topic: str
    waiting: int = strawberry.field(
        description="The number of unprocessed messages. A message has up to 500 events."
    )
    overdue: int = strawberry.field(
        description="The number of unprocessed messages that are more than a minute old."
    )

    @classmethod
    def from_record(cls, record: lags.ConsumerLag) -> Self:
        waiting, overdue = (min(count, MAX_INT) for count in (record.lag.waiting, record.lag.overdue))
        return cls(consumer=record.consumer, topic=record.topic, waiting=waiting, overdue=overdue)
