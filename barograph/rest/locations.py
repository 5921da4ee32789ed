"""Searching for locations, and one location's weather."""

from typing import Annotated

from fastapi import Path, Query, Response

from barograph.rest.graph import Graph
from barograph.rest.routing import as_json, graph_router
from barograph.rest.shapes import LOCATION, Alert, ForecastDay, Location, LocationInFull, Units, selection
from gateway.errors import Code, RequestError

SEARCH_QUERY = f"""query RestSearch(
    $search: String, $near: Near, $country: String, $first: Int!, $units: Units!
) {{
    locations(search: $search, near: $near, country: $country, first: $first) {{ {LOCATION} }}
}}"""
LOCATION_QUERY = f"""query RestLocation($id: ID!, $forecast: Boolean!, $days: Int!, $units: Units!) {{
    location(id: $id) {{
        {LOCATION}
        alerts {{ {selection(Alert)} }}
        forecast(days: $days, units: $units) @include(if: $forecast) {{ {selection(ForecastDay)} }}
    }}
}}"""

LocationId = Annotated[
    str, Path(description="A GeoNames id, an ICAO code or a site's id.", examples=["EGLL"])
]

router = graph_router("locations")


def no_location(id: str) -> str:
    return f"There is no location {id!r:.80}; find its id with /v1/locations?search=NAME."


@router.get("/locations", summary="Search for locations", response_model=list[Location])
async def search_locations(
    graph: Graph,
    units: Units,
    search: Annotated[str, Query(description="A name, or the start of one.", examples=["London"])] = "",
    country: Annotated[str | None, Query(description="ISO 3166-1 alpha-2.", examples=["GB"])] = None,
    latitude: Annotated[float | None, Query(ge=-90, le=90)] = None,
    longitude: Annotated[float | None, Query(ge=-180, le=180)] = None,
    radius: Annotated[float, Query(alias="radiusKm", ge=0, allow_inf_nan=False)] = 50,
    first: Annotated[int, Query(ge=0, le=100, description="The maximum number of results.")] = 10,
) -> Response:
    """Returns the best match first. With only coordinates, returns the nearest location first."""
    if (latitude is None) != (longitude is None):
        raise RequestError.of(Code.BAD_USER_INPUT, "Give both `latitude` and `longitude`, or neither.")
    near = None if latitude is None else {"latitude": latitude, "longitude": longitude, "radiusKm": radius}
    return as_json(
        await graph.ask(
            SEARCH_QUERY, "locations", search=search, near=near, country=country, first=first, units=units
        )
    )


@router.get("/locations/{id}", summary="A location's weather and alerts", response_model=LocationInFull)
async def get_location(
    graph: Graph,
    id: LocationId,
    units: Units,
    forecast: bool = False,
    days: Annotated[int, Query(ge=0, le=16, description="The number of forecast days, starting today.")] = 7,
) -> Response:
    return as_json(
        await graph.ask(
            LOCATION_QUERY, "location", no_location(id), id=id, forecast=forecast, days=days, units=units
        )
    )
