"""A location's days, as JSON or as CSV."""

import csv
import io
import re
from datetime import date
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Query, Request, Response
from pydantic import BeforeValidator
from pydantic_core import PydanticCustomError

from barograph.rest.graph import Graph
from barograph.rest.locations import LocationId, no_location
from barograph.rest.routing import as_json, graph_router
from barograph.rest.shapes import Day, Units, selection
from core.graphql_calls import Json
from gateway.transports.negotiation import JSON, media_ranges, preference

CSV = "text/csv"
# The cells hold only numbers, dates and our own enum values. Without user text, CSV formula injection is
# impossible.
CSV_COLUMNS = selection(Day).split()
MAX_FILE_NAME_LENGTH = 40

HISTORY_QUERY = f"""query RestHistory($id: ID!, $first: Date!, $last: Date!, $units: Units!) {{
    location(id: $id) {{ history(from: $first, to: $last, units: $units) {{ {selection(Day)} }} }}
}}"""
NAME_QUERY = "query RestLocationName($id: ID!) { location(id: $id) { name } }"

router = graph_router("locations")


def _require_iso_date(text: str) -> str:
    # Without this check, Pydantic would read 20260301 as a Unix timestamp.
    if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        raise PydanticCustomError("date", "Input should be a day, such as 2026-03-01")
    return text


Date = Annotated[date, BeforeValidator(_require_iso_date)]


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
    span = {"first": first.isoformat(), "last": last.isoformat()}
    days = await graph.ask(HISTORY_QUERY, "location.history", no_location(id), id=id, units=units, **span)
    if output_format == "json" or (
        output_format is None and not _prefers_csv(request.headers.get("accept", ""))
    ):
        return as_json(days)
    name = await graph.ask(NAME_QUERY, "location.name", no_location(id), id=id)
    download_headers = {"content-disposition": _content_disposition(id, name, f"{first}_{last}.csv")}
    return Response(_to_csv(days), headers=download_headers, media_type=CSV)


def _prefers_csv(accept: str) -> bool:
    ranges = media_ranges(accept)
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
