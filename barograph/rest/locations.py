"""The REST routes under `/v1/locations`: search, a location's weather, and its daily history as JSON or CSV.

Each route runs a fixed GraphQL query through its `graph` parameter. A location is a town, an airport, or a
site (a custom location defined by coordinates).
"""

import csv
import io
import re
from datetime import date
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Path, Query, Request, Response
from pydantic import BeforeValidator
from pydantic_core import PydanticCustomError

from barograph.rest.graph_client import Graph
from barograph.rest.models import (
    LOCATION_FIELDS,
    Alert,
    Day,
    ForecastDay,
    Location,
    LocationInFull,
    Units,
    selection_set,
)
from barograph.rest.routing import as_json, graph_router
from core.http.graphql import Json
from gateway.errors import ErrorCode, RequestError
from gateway.transports.negotiation import JSON, media_ranges, preference

CSV = "text/csv"
# The cells hold only numbers, dates and our own enum values. Without user text, CSV formula injection is
# impossible.
CSV_COLUMNS = selection_set(Day).split()
MAX_FILE_NAME_LENGTH = 40

SEARCH_QUERY = f"""query RestSearch(
    $search: String, $near: Near, $country: String, $first: Int!, $units: Units!
) {{
    locations(search: $search, near: $near, country: $country, first: $first) {{ {LOCATION_FIELDS} }}
}}"""
LOCATION_QUERY = f"""query RestLocation($id: ID!, $forecast: Boolean!, $days: Int!, $units: Units!) {{
    location(id: $id) {{
        {LOCATION_FIELDS}
        alerts {{ {selection_set(Alert)} }}
        forecast(days: $days, units: $units) @include(if: $forecast) {{ {selection_set(ForecastDay)} }}
    }}
}}"""
HISTORY_QUERY = f"""query RestHistory($id: ID!, $first: Date!, $last: Date!, $units: Units!) {{
    location(id: $id) {{ history(from: $first, to: $last, units: $units) {{ {selection_set(Day)} }} }}
}}"""
NAME_QUERY = "query RestLocationName($id: ID!) { location(id: $id) { name } }"


def _require_iso_date(text: str) -> str:
    # Without this check, Pydantic would read 20260301 as a Unix timestamp.
    if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        raise PydanticCustomError("date", "Input should be a day, such as 2026-03-01")
    return text


Date = Annotated[date, BeforeValidator(_require_iso_date)]
LocationId = Annotated[
    str, Path(description="A GeoNames id, an ICAO code or a site's id.", examples=["EGLL"])
]

router = graph_router("locations")


def unknown_location_message(id: str) -> str:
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
        raise RequestError.with_code(
            ErrorCode.BAD_USER_INPUT, "Give both `latitude` and `longitude`, or neither."
        )
    near = None if latitude is None else {"latitude": latitude, "longitude": longitude, "radiusKm": radius}
    return as_json(
        await graph.execute(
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
        await graph.execute(
            LOCATION_QUERY,
            "location",
            unknown_location_message(id),
            id=id,
            forecast=forecast,
            days=days,
            units=units,
        )
    )


@router.get(
    "/locations/{id}/historical",
    summary="A location's past days",
    response_model=list[Day],
    responses={200: {"content": {CSV: {"schema": {"type": "string"}}}}},
)
async def get_history(
    request: Request,
    graph: Graph,
    id: LocationId,
    first: Annotated[Date, Query(alias="from", examples=["2026-03-01"])],
    last: Annotated[Date, Query(alias="to", examples=["2026-03-31"])],
    units: Units,
    output_format: Annotated[
        Literal["json", "csv"] | None, Query(alias="format", description="Overrides the Accept header.")
    ] = None,
) -> Response:
    """Returns each day that has readings, oldest first. The range is inclusive and at most 1,830 days."""
    date_range = {"first": first.isoformat(), "last": last.isoformat()}
    days = await graph.execute(
        HISTORY_QUERY, "location.history", unknown_location_message(id), id=id, units=units, **date_range
    )
    if output_format == "json" or (
        output_format is None and not _prefers_csv(request.headers.get("accept", ""))
    ):
        return as_json(days)
    name = await graph.execute(NAME_QUERY, "location.name", unknown_location_message(id), id=id)
    download_headers = {"content-disposition": _content_disposition(id, name, f"{first}_{last}.csv")}
    return Response(_to_csv(days), headers=download_headers, media_type=CSV)


def _prefers_csv(accept: str) -> bool:
    ranges = media_ranges(accept)
    # A preference is a sort key whose first item is the quality (`q`). A quality of 0 means "not acceptable".
    return preference(CSV, ranges) > preference(JSON, ranges) and preference(CSV, ranges)[0] > 0


def _to_csv(days: list[Json]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, CSV_COLUMNS)
    writer.writeheader()
    writer.writerows(days)
    return text.getvalue()


def _content_disposition(id: str, name: str, suffix: str) -> str:
    """Builds the Content-Disposition header (RFC 6266).

    The file is named after the location for clients that support UTF-8, and after its id for the others.
    """
    ascii_name, unicode_name = (
        "_".join(filter(None, ["-".join(re.findall(r"\w+", text, flags))[:MAX_FILE_NAME_LENGTH], suffix]))
        for text, flags in ((id, re.ASCII), (name, re.UNICODE))
    )
    return f"attachment; filename=\"{ascii_name}\"; filename*=UTF-8''{quote(unicode_name)}"
