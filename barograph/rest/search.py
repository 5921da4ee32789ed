"""The REST routes that list locations: a search for the best matches, and pages of all matches.

A list shows only the weather that is already stored, unless the client asks for a fetch. Otherwise each row
would spend a weather provider's quota on a server that fetches on demand.
"""

from typing import Annotated

from fastapi import Depends, Query, Response
from pydantic import Field

from barograph.rest.graph_client import Graph
from barograph.rest.models import (
    LOCATION_FIELDS,
    STORED_LOCATION_FIELDS,
    ForecastStatus,
    Location,
    LocationSummary,
    PageInfo,
    RestModel,
    Units,
    selection_set,
)
from barograph.rest.routing import as_json, graph_router
from core.http.graphql import Json
from gateway.errors import ErrorCode, RequestError

MAX_PAGE = 1000
# Weather makes a row about ten times as much work, and a page must stay within the default work limit.
MAX_ROWS_WITH_WEATHER = 100


class ListedLocation(Location):
    forecast_status: ForecastStatus | None = Field(None, description="Present only with `fetch=true`.")


class LocationPage(RestModel):
    nodes: list[ListedLocation | LocationSummary]
    page_info: PageInfo


_VARIABLES = "$search: String, $near: Near, $within: Box, $country: String, $first: Int!"
_ARGUMENTS = "search: $search, near: $near, within: $within, country: $country, first: $first"
# Selecting `forecastStatus` causes a fetch even in a search by name, which `current` and `today` do not.
_WEATHER_FIELDS_BY_FETCH = {False: STORED_LOCATION_FIELDS, True: f"{LOCATION_FIELDS} forecastStatus"}


def _page_query(name: str, fields: str, more_variables: str = "") -> str:
    return f"""query {name}({_VARIABLES}, $withStations: Boolean!, $after: String{more_variables}) {{
        locationPage({_ARGUMENTS}, withStations: $withStations, after: $after) {{
            nodes {{ {fields} }}
            pageInfo {{ {selection_set(PageInfo)} }}
        }}
    }}"""


SEARCH_QUERY_BY_FETCH = {
    fetch: f"query RestSearch({_VARIABLES}, $units: Units!) {{ locations({_ARGUMENTS}) {{ {fields} }} }}"
    for fetch, fields in _WEATHER_FIELDS_BY_FETCH.items()
}
PAGE_QUERY = _page_query("RestLocationPage", selection_set(LocationSummary))
WEATHER_PAGE_QUERY_BY_FETCH = {
    fetch: _page_query("RestWeatherPage", fields, ", $units: Units!")
    for fetch, fields in _WEATHER_FIELDS_BY_FETCH.items()
}


def _bad_input(message: str) -> RequestError:
    return RequestError.with_code(ErrorCode.BAD_USER_INPUT, message)


async def _circle(
    latitude: Annotated[float | None, Query(ge=-90, le=90)] = None,
    longitude: Annotated[float | None, Query(ge=-180, le=180)] = None,
    radius: Annotated[float, Query(alias="radiusKm", ge=0, allow_inf_nan=False)] = 50,
) -> Json | None:
    if (latitude is None) != (longitude is None):
        raise _bad_input("Give both `latitude` and `longitude`, or neither.")
    return None if latitude is None else {"latitude": latitude, "longitude": longitude, "radiusKm": radius}


async def _box(
    south: Annotated[float | None, Query(ge=-90, le=90, description="A box needs all four sides.")] = None,
    west: Annotated[
        float | None,
        Query(ge=-180, le=180, description="If it is greater than `east`, the box crosses the antimeridian."),
    ] = None,
    north: Annotated[float | None, Query(ge=-90, le=90)] = None,
    east: Annotated[float | None, Query(ge=-180, le=180)] = None,
) -> Json | None:
    sides = {"south": south, "west": west, "north": north, "east": east}
    missing = [f"`{side}`" for side, degrees in sides.items() if degrees is None]
    if 0 < len(missing) < len(sides):
        raise _bad_input(f"A box needs all four sides; add {', '.join(missing)}.")
    if south is not None and north is not None and south > north:
        raise _bad_input(f"`south` ({south}) is north of `north` ({north}); swap them.")
    return None if missing else sides


async def _filters(
    near: Annotated[Json | None, Depends(_circle)],
    within: Annotated[Json | None, Depends(_box)],
    search: Annotated[
        str,
        Query(
            description="A name, or the start of one. A region or country may follow.", examples=["London"]
        ),
    ] = "",
    country: Annotated[str | None, Query(description="ISO 3166-1 alpha-2.", examples=["GB"])] = None,
) -> Json:
    return {"search": search, "near": near, "within": within, "country": country}


Filters = Annotated[Json, Depends(_filters)]
"""The GraphQL variables that say which locations match."""
WithStations = Annotated[
    bool,
    Query(alias="withStations", description="Keeps only the locations with a station that is not revoked."),
]
Fetch = Annotated[
    bool,
    Query(
        description="Adds `forecastStatus` and, if the server fetches on demand, fetches the forecasts that "
        "are missing or stale. Otherwise only stored weather is shown."
    ),
]

router = graph_router("locations")


@router.get("/locations", summary="Search for locations", response_model=list[ListedLocation])
async def search_locations(
    graph: Graph,
    filters: Filters,
    units: Units,
    first: Annotated[
        int, Query(ge=0, le=MAX_ROWS_WITH_WEATHER, description="The maximum number of results.")
    ] = 10,
    with_stations: WithStations = False,
    fetch: Fetch = False,
) -> Response:
    """Returns the best match first. With only coordinates, returns the nearest location first."""
    variables = filters | {"first": first, "units": units}
    if with_stations:
        # In GraphQL, only pages have this filter.
        query = WEATHER_PAGE_QUERY_BY_FETCH[fetch]
        return as_json(await graph.execute(query, "locationPage.nodes", withStations=True, **variables))
    return as_json(await graph.execute(SEARCH_QUERY_BY_FETCH[fetch], "locations", **variables))


@router.get("/location-pages", summary="Page through locations", response_model=LocationPage)
async def page_locations(
    graph: Graph,
    filters: Filters,
    units: Units,
    first: Annotated[
        int,
        Query(
            ge=0, le=MAX_PAGE, description=f"The page's size: at most {MAX_ROWS_WITH_WEATHER} with weather."
        ),
    ] = 100,
    after: Annotated[
        str | None, Query(description="The previous page's `endCursor`. The filters must stay the same.")
    ] = None,
    with_stations: WithStations = False,
    weather: Annotated[
        bool, Query(description="Adds `current`, `today` and `attributions`. `fetch=true` does so too.")
    ] = False,
    fetch: Fetch = False,
) -> Response:
    """Returns every match once, in the order of `/v1/locations`. Typos in `search` are not tolerated."""
    variables = filters | {"first": first, "after": after, "withStations": with_stations}
    if not (weather or fetch):
        return as_json(await graph.execute(PAGE_QUERY, "locationPage", **variables))
    if first > MAX_ROWS_WITH_WEATHER:
        raise _bad_input(f"With `weather` or `fetch`, `first` is at most {MAX_ROWS_WITH_WEATHER}.")
    query = WEATHER_PAGE_QUERY_BY_FETCH[fetch]
    return as_json(await graph.execute(query, "locationPage", units=units, **variables))
