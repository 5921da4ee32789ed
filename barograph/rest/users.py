"""A user's saved locations."""

from typing import Annotated

from fastapi import Path, Response
from pydantic import BaseModel, ConfigDict, Field

from barograph.rest.graph import Graph
from barograph.rest.owners import ME, OWNER_ONLY, Readable
from barograph.rest.routing import as_json, graph_router
from barograph.rest.shapes import LOCATION, Location, Units

MY_LOCATIONS_QUERY = f"query RestMyLocations($units: Units!) {{ me {{ locations {{ {LOCATION} }} }} }}"
USER_LOCATIONS_QUERY = f"""query RestUserLocations($id: ID!, $units: Units!) {{
    user(id: $id) {{ locations {{ {LOCATION} }} }}
}}"""
SAVE_MUTATION = f"""mutation RestSaveLocation($id: ID!, $units: Units!) {{
    saveLocation(locationId: $id) {{ locations {{ {LOCATION} }} }}
}}"""
REMOVE_MUTATION = "mutation RestRemoveLocation($id: ID!) { removeLocation(locationId: $id) { id } }"

router = graph_router("users", signed_in=True)


class LocationToSave(BaseModel):
    # Clients often send a GeoNames id as a JSON number.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    location: str = Field(description="The location's id.", examples=["EGLL"])


@router.get("/users/{id}/locations", summary="A user's saved locations", response_model=list[Location])
async def list_saved_locations(graph: Graph, user: Readable, units: Units) -> Response:
    """Only that user or an operator may list them."""
    if user == ME:
        return as_json(await graph.ask(MY_LOCATIONS_QUERY, "me.locations", units=units))
    missing = f"There is no user {user!r:.80}."
    return as_json(await graph.ask(USER_LOCATIONS_QUERY, "user.locations", missing, id=user, units=units))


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
        await graph.ask(SAVE_MUTATION, "saveLocation.locations", id=body.location, units=units), 201
    )


@router.delete(
    "/users/{id}/locations/{locationId}",
    summary="Remove a saved location",
    status_code=204,
    dependencies=OWNER_ONLY,
)
async def remove_location(
    graph: Graph, location: Annotated[str, Path(alias="locationId", examples=["EGLL"])]
) -> Response:
    await graph.ask(REMOVE_MUTATION, "removeLocation", id=location)
    return Response(status_code=204)
