"""The alert subgraph's GraphQL types: Alert, AlertEvent, and the `alerts` field of Location.

`depends_on` and `expire_at` say when a cached response becomes invalid. `work.spend` charges the request's
CPU budget.
"""

from typing import Self

import strawberry

from core import work
from core.events.changes import tag
from core.weather import alerts
from core.weather.alerts import PRIVATE_ID_PREFIX, AlertChange, AlertKind, EndReason
from subgraphs.alert.loaders import Loaders
from subgraphs.shared.access import caller_user
from subgraphs.shared.alerts import WEATHER_KINDS, Severity
from subgraphs.shared.nodes import Node, PageInfo, node_id, node_key
from subgraphs.shared.schema import DateTime, assumed_size
from subgraphs.shared.weather import Units

Info = strawberry.Info[Loaders, None]

strawberry.enum(
    AlertKind,
    description="OFFICIAL is a weather service's warning, and FORECAST is severe weather in a forecast. "
    "PRESSURE_DROP and HIGH_WIND are detected in readings. LOW_BATTERY and STATION_SILENT "
    "report a problem with a station. RULE is raised by a user's own rule, and only that user sees it.",
)
strawberry.enum(AlertChange)
strawberry.enum(
    EndReason,
    description="Why an alert ended. CLEARED: the readings or the forecast returned to normal. EXPIRED: "
    "its period has passed. CANCELLED: it was withdrawn, or the data behind it was "
    "corrected or deleted. SOURCE_LOST: the station stopped reporting.",
)


@strawberry.type(description="The rule or watched area that raised a private alert.")
class AlertOrigin:
    id: strawberry.ID = strawberry.field(
        description="The id of an AlertRule or an Area, which may be deleted."
    )
    name: str


@strawberry.federation.type(
    keys=["id"],
    description="A weather alert for one location or watched area. A storm or warning that affects several "
    "locations has one alert for each. An alert keeps its id when it is updated.",
)
class Alert(Node):
    episode_id: strawberry.ID = strawberry.field(
        description="The same for all alerts that belong to one storm or warning."
    )
    location: "Location | None" = strawberry.field(description="Null for the alert of a watched area.")
    origin: AlertOrigin | None = strawberry.field(description="Null unless the alert is the caller's own.")
    kind: AlertKind
    severity: Severity
    event: str | None = strawberry.field(
        description="For an official warning, its event name, such as `Tornado Warning`."
    )
    instruction: str | None = strawberry.field(
        description="For an official warning, its advice on what to do."
    )
    area_description: str | None = strawberry.field(
        description="For an official warning, its description of the affected area."
    )
    source: str = strawberry.field(
        description="The station, weather provider or issuing office that the alert came from."
    )
    starts_at: DateTime
    updated_at: DateTime
    ends_at: DateTime | None
    end_reason: EndReason | None = strawberry.field(description="Null until the alert has ended.")
    record: strawberry.Private[alerts.Alert]

    @strawberry.field(description="Without `units`, it is in metric units, or in those of its rule.")
    def headline(self, units: Units | None = None) -> str:
        return self.record.in_units(units and units.value).headline

    @strawberry.field(description="`units` works as for `headline`.")
    def description(self, units: Units | None = None) -> str | None:
        return self.record.in_units(units and units.value).description

    @classmethod
    def from_record(cls, alert: alerts.Alert) -> Self:
        owner = alert.owner
        return cls(
            record=alert,
            id=node_id("alert", alert.id),
            episode_id=strawberry.ID(alert.episode_id),
            location=Location(id=strawberry.ID(alert.location)) if alert.location else None,
            origin=AlertOrigin(id=strawberry.ID(owner.origin_id), name=owner.origin_name) if owner else None,
            kind=alert.kind,
            severity=alert.severity,
            event=alert.event,
            instruction=alert.instruction,
            area_description=alert.area_description,
            source=alert.source,
            starts_at=DateTime(alert.starts_at),
            updated_at=DateTime(alert.updated_at),
            ends_at=None if alert.ends_at is None else DateTime(alert.ends_at),
            end_reason=alert.end_reason,
        )

    @classmethod
    async def resolve_reference(cls, info: Info, id: strawberry.ID) -> Self | None:
        key = node_key("alert", id)
        info.context.depends_on(tag("alert", key))
        # Asking who the caller is keeps the response out of the shared cache, even if it is null.
        user = caller_user(info) if key.startswith(PRIVATE_ID_PREFIX) else None
        alert = await info.context.by_id.load(key)
        return cls.from_record(alert) if alert and alert.is_visible_to(user) else None


@strawberry.type(description="One change of an alert.")
class AlertEvent:
    cursor: str = strawberry.field(description="Pass this as `after` to continue from this event.")
    change: AlertChange
    alert: Alert = strawberry.field(description="The alert as it was at the time of this event.")

    @classmethod
    def from_record(cls, event: alerts.AlertEvent) -> Self:
        return cls(cursor=str(event.position), change=event.change, alert=Alert.from_record(event.alert))


@strawberry.type
class AlertEventConnection:
    nodes: list[AlertEvent]
    page_info: PageInfo


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID

    @strawberry.field(
        description="The public alerts that have not ended, including those that start in the future. "
        "The most severe comes first. If a new location's warnings are not known yet, it is null with an "
        "error, and never empty.",
        directives=[assumed_size(10)],
    )
    async def alerts(self, info: Info, kinds: list[AlertKind] = WEATHER_KINDS) -> list[Alert] | None:
        info.context.depends_on(tag("alerts", self.id))
        gap = await info.context.watch(self.id)
        stored, now = await info.context.active_by_location.load(self.id) or (), info.context.now
        work.spend(len(stored))
        # End times are checked here too, because the worker that ends alerts may be late or down.
        unexpired = (alert for alert in stored if alert.ends_at is None or alert.ends_at > now)
        matching = [alert for alert in unexpired if alert.kind in kinds]
        # The alerts that are known are always returned, but "none" is not said until it is certain.
        if gap and not matching:
            raise gap.error()
        for alert in matching:
            if alert.ends_at is not None:
                info.context.expire_at(alert.ends_at)
        return [Alert.from_record(alert) for alert in matching]
