"""The REST routes under `/v1/users/{id}`: a user's saved locations and alert subscriptions.

Users may read and change their own data. Operators (administrators) may also read other users' data. Each
route runs one fixed GraphQL operation with `graph.execute`, which returns the value at a dotted path of the
result.
"""

from typing import Annotated

from fastapi import Depends, Path, Response
from pydantic import BaseModel, ConfigDict, Field

from barograph.rest.graph_client import Graph
from barograph.rest.models import STORED_LOCATION_FIELDS, Location, RestModel, Units, selection_set
from barograph.rest.routing import as_json, graph_router
from core.security.identity import USER_PREFIX
from core.weather.alerts import AlertKind, Severity
from gateway.errors import ErrorCode, RequestError

ME = "me"


class LocationToSave(BaseModel):
    # Clients often send a GeoNames id as a JSON number.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    location: str = Field(description="The location's id.", examples=["EGLL"])


class NamedLocation(RestModel):
    id: str
    name: str


class AlertSubscription(RestModel):
    location: NamedLocation | None = None
    min_severity: Severity
    kinds: list[AlertKind]


class WantedAlerts(RestModel):
    """Omitted fields default as in GraphQL: every severity, and every kind of weather alert."""

    model_config = ConfigDict(extra="forbid")

    min_severity: Severity | None = None
    kinds: list[AlertKind] | None = Field(None, min_length=1)


MY_LOCATIONS_QUERY = f"""query RestMyLocations($units: Units!) {{
    me {{ locations {{ {STORED_LOCATION_FIELDS} }} }}
}}"""
USER_LOCATIONS_QUERY = f"""query RestUserLocations($id: ID!, $units: Units!) {{
    user(id: $id) {{ locations {{ {STORED_LOCATION_FIELDS} }} }}
}}"""
SAVE_MUTATION = f"""mutation RestSaveLocation($id: ID!, $units: Units!) {{
    saveLocation(locationId: $id) {{ locations {{ {STORED_LOCATION_FIELDS} }} }}
}}"""
REMOVE_MUTATION = "mutation RestRemoveLocation($id: ID!) { removeLocation(locationId: $id) { id } }"
_SUBSCRIPTION_FIELDS = (
    f"alertSubscriptions {{ location {{ {selection_set(NamedLocation)} }} "
    f"{selection_set(AlertSubscription)} }}"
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

LocationId = Annotated[str, Path(alias="locationId", examples=["EGLL", "geo:44.43,-110.59"])]


async def _readable_user(
    graph: Graph, id: Annotated[str, Path(description="A user's id, or `me` for the caller.", examples=[ME])]
) -> str:
    # Access is checked here because the user subgraph checks it only if the requested user exists.
    if (identity := graph.identity) is None:
        raise RequestError.with_code(
            ErrorCode.UNAUTHENTICATED, "Sign in, or send `Authorization: Bearer TOKEN`."
        )
    if id == ME or identity.id in (id, USER_PREFIX + id):
        return ME
    if not identity.is_operator:
        raise RequestError.with_code(ErrorCode.FORBIDDEN, "That is another user; give `me` for yourself.")
    return id


ReadableUser = Annotated[str, Depends(_readable_user)]
"""The user whose data the caller may read: `ME`, or another user's id if the caller is an operator."""


async def _require_owner(user: ReadableUser) -> None:
    # Mutations always act on the caller. Without this check, an operator who named another user would change
    # their own account.
    if user != ME:
        raise RequestError.with_code(
            ErrorCode.FORBIDDEN, "An operator may read another user's data, but not change it."
        )


OWNER_ONLY = [Depends(_require_owner)]
"""The `dependencies` of a route that changes data. They allow only the user named in the path."""

router = graph_router("users", signed_in=True)


@router.get("/users/{id}/locations", summary="A user's saved locations", response_model=list[Location])
async def list_saved_locations(graph: Graph, user: ReadableUser, units: Units) -> Response:
    """Only that user or an operator may list them."""
    if user == ME:
        return as_json(await graph.execute(MY_LOCATIONS_QUERY, "me.locations", units=units))
    not_found_message = f"There is no user {user!r:.80}."
    return as_json(
        await graph.execute(USER_LOCATIONS_QUERY, "user.locations", not_found_message, id=user, units=units)
    )


@router.post(
    "/users/{id}/locations",
    summary="Save a location",
    status_code=201,
    response_model=list[Location],
    dependencies=OWNER_ONLY,
)
async def save_location(graph: Graph, body: LocationToSave, units: Units) -> Response:
    """Returns all of the user's saved locations. Saving a location again changes nothing."""
    return as_json(
        await graph.execute(SAVE_MUTATION, "saveLocation.locations", id=body.location, units=units), 201
    )


@router.delete(
    "/users/{id}/locations/{locationId}",
    summary="Remove a saved location",
    status_code=204,
    dependencies=OWNER_ONLY,
)
async def remove_location(graph: Graph, location: LocationId) -> Response:
    await graph.execute(REMOVE_MUTATION, "removeLocation", id=location)
    return Response(status_code=204)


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
        await graph.execute(
            SUBSCRIBE_MUTATION, "subscribeToAlerts.alertSubscriptions", id=location, **filters
        )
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
        await graph.execute(UNSUBSCRIBE_MUTATION, "unsubscribeFromAlerts.alertSubscriptions", id=location)
    )
