"""Subscribing to a location's alerts."""

from typing import Annotated

from fastapi import Path, Response
from pydantic import ConfigDict, Field

from barograph.rest.graph import Graph
from barograph.rest.owners import OWNER_ONLY
from barograph.rest.routing import as_json, graph_router
from barograph.rest.shapes import Shape, selection
from core.weather.alerts import AlertKind, Severity


class NamedLocation(Shape):
    id: str
    name: str


class AlertSubscription(Shape):
    location: NamedLocation | None = None
    min_severity: Severity
    kinds: list[AlertKind]


class WantedAlerts(Shape):
    """Omitted fields default as in GraphQL: every severity, and every kind of weather alert."""

    model_config = ConfigDict(extra="forbid")

    min_severity: Severity | None = None
    kinds: list[AlertKind] | None = Field(None, min_length=1)


_SUBSCRIPTION_FIELDS = (
    f"alertSubscriptions {{ location {{ {selection(NamedLocation)} }} {selection(AlertSubscription)} }}"
)
SUBSCRIBE_MUTATION = f"""mutation RestSubscribe(
    $id: ID!
    $minSeverity: Severity! = MINOR
    $kinds: [AlertKind!]! = [OFFICIAL, FORECAST, PRESSURE_DROP, HIGH_WIND]
) {{
    subscribeToAlerts(locationId: $id, minSeverity: $minSeverity, kinds: $kinds) {{ {_SUBSCRIPTION_FIELDS} }}
}}"""
UNSUBSCRIBE_MUTATION = f"""mutation RestUnsubscribe($id: ID!) {{
    unsubscribeFromAlerts(locationId: $id) {{ {_SUBSCRIPTION_FIELDS} }}
}}"""

LocationId = Annotated[str, Path(alias="locationId", examples=["EGLL"])]

router = graph_router("users", signed_in=True)


@router.post(
    "/users/{id}/locations/{locationId}/subscribe",
    summary="Subscribe to a location's alerts",
    response_model=list[AlertSubscription],
    dependencies=OWNER_ONLY,
)
async def subscribe(graph: Graph, location: LocationId, body: WantedAlerts | None = None) -> Response:
    """Returns all of the user's subscriptions. Subscribing again replaces the severity and the kinds."""
    filters = body.model_dump(mode="json", by_alias=True, exclude_none=True) if body else {}
    return as_json(
        await graph.ask(SUBSCRIBE_MUTATION, "subscribeToAlerts.alertSubscriptions", id=location, **filters)
    )


@router.post(
    "/users/{id}/locations/{locationId}/unsubscribe",
    summary="Unsubscribe from a location's alerts",
    response_model=list[AlertSubscription],
    dependencies=OWNER_ONLY,
)
async def unsubscribe(graph: Graph, location: LocationId) -> Response:
    """Returns the user's remaining subscriptions."""
    return as_json(
        await graph.ask(UNSUBSCRIBE_MUTATION, "unsubscribeFromAlerts.alertSubscriptions", id=location)
    )
