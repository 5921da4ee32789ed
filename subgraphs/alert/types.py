"""Alert, its events, and the alerts of a Location."""

from typing import Self

import strawberry

from core import work
from core.changes import tag
from core.weather import alerts
from core.weather.alerts import AlertChange, AlertKind, EndReason, Severity
from subgraphs.alert.loaders import Loaders
from subgraphs.shared.nodes import Node, PageInfo, node_id, node_key
from subgraphs.shared.scalars import DateTime
from subgraphs.shared.sizes import about

Info = strawberry.Info[Loaders, None]

strawberry.enum(AlertKind)
strawberry.enum(AlertChange)
strawberry.enum(EndReason)
strawberry.enum(Severity, description="UNKNOWN passes every `minSeverity`: real avalanche warnings carry it.")

WEATHER_KINDS = [AlertKind.OFFICIAL, AlertKind.FORECAST, AlertKind.PRESSURE_DROP, AlertKind.HIGH_WIND]


@strawberry.federation.type(
    keys=["id"],
    description="One for each location that an episode touches. Its id stays the same through updates.",
)
class Alert(Node):
    episode_id: strawberry.ID = strawberry.field(description="Shared by the alerts of one storm or warning.")
    location: "Location | None"
    kind: AlertKind
    severity: Severity
    headline: str
    description: str | None
    event: str | None = strawberry.field(
        description="An official warning's own words: Tornado Warning; what to do; where."
    )
    instruction: str | None
    area_description: str | None
    source: str = strawberry.field(description="The station, provider or issuing office.")
    starts_at: DateTime
    updated_at: DateTime
    ends_at: DateTime | None
    end_reason: EndReason | None

    @classmethod
    def of(cls, alert: alerts.Alert) -> Self:
        return cls(
            id=node_id("alert", alert.id),
            episode_id=strawberry.ID(alert.episode_id),
            location=Location(id=strawberry.ID(alert.location)),
            kind=alert.kind,
            severity=alert.severity,
            headline=alert.headline,
            description=alert.description,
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
        alert = await info.context.by_id.load(key)
        return cls.of(alert) if alert else None


@strawberry.type
class AlertEvent:
    cursor: str
    change: AlertChange
    alert: Alert

    @classmethod
    def of(cls, event: alerts.AlertEvent) -> Self:
        return cls(cursor=str(event.position), change=event.change, alert=Alert.of(event.alert))


@strawberry.type
class AlertEventConnection:
    nodes: list[AlertEvent]
    page_info: PageInfo


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID

    @strawberry.field(
        description="Those that have not ended, also if they start later; most severe first.",
        directives=[about(10)],
    )
    async def alerts(self, info: Info, kinds: list[AlertKind] = WEATHER_KINDS) -> list[Alert] | None:
        info.context.depends_on(tag("alerts", self.id))
        found, now = await info.context.in_force.load(self.id) or (), info.context.now
        work.spend(len(found))
        # The worker that ends an alert on time may be late, or down.
        lasting = (alert for alert in found if alert.ends_at is None or alert.ends_at > now)
        shown = [alert for alert in lasting if alert.kind in kinds]
        for alert in shown:
            if alert.ends_at is not None:
                info.context.holds_until(alert.ends_at)
        return [Alert.of(alert) for alert in shown]
