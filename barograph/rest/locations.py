"""The REST routes for one location: its weather, and its daily history as JSON or CSV.

Each route runs a fixed GraphQL query through its `graph` parameter. A location is a town, an airport, a site
that was created for a station, or any point on earth.
"""

import re
from datetime import date, timedelta
from typing import Annotated, Literal

from fastapi import Depends, Path, Query, Response
from pydantic import BeforeValidator
from pydantic_core import PydanticCustomError

from barograph.rest.downloads import CSV_RESPONSES, WantsCsv, csv_response, csv_text
from barograph.rest.graph_client import Graph
from barograph.rest.models import (
    LOCATION_FIELDS,
    AirQuality,
    Alert,
    Day,
    ForecastDay,
    ForecastHour,
    LocationInFull,
    Units,
    selection_set,
)
from barograph.rest.routing import as_json, graph_router
from core.http.graphql import Json

# The cells hold only numbers, dates and our own enum values. Without user text, CSV formula injection is
# impossible.
CSV_COLUMNS = {
    # Programs may read these by position, so the list never changes.
    "basic": ["date", "high", "low", "precipitation", "condition", "units"],
    "all": selection_set(Day).split(),
}
# The longest range that `Location.history` accepts.
MAX_HISTORY_DAYS = 1830

_WEATHER_VARIABLES = (
    "$units: Units!, $forecast: Boolean!, $days: Int!, $hourly: Boolean!, $hours: Int!, $airQuality: Boolean!"
)
_WEATHER_FIELDS = f"""{LOCATION_FIELDS}
    alerts {{ {selection_set(Alert)} }}
    forecastStatus
    forecast(days: $days, units: $units) @include(if: $forecast) {{ {selection_set(ForecastDay)} }}
    hourly(hours: $hours, units: $units) @include(if: $hourly) {{ {selection_set(ForecastHour)} }}
    airQuality @include(if: $airQuality) {{ {selection_set(AirQuality)} }}"""
LOCATION_QUERY = f"""query RestLocation($id: ID!, {_WEATHER_VARIABLES}) {{
    location(id: $id) {{ {_WEATHER_FIELDS} }}
}}"""
POINT_QUERY = f"""query RestPoint($latitude: Float!, $longitude: Float!, {_WEATHER_VARIABLES}) {{
    locationAt(latitude: $latitude, longitude: $longitude) {{ {_WEATHER_FIELDS} }}
}}"""
HISTORY_QUERY = f"""query RestHistory($id: ID!, $first: Date!, $last: Date!, $units: Units!) {{
    location(id: $id) {{ history(from: $first, to: $last, units: $units) {{ {selection_set(Day)} }} }}
}}"""
NAME_QUERY = "query RestLocationName($id: ID!) { location(id: $id) { id name kind } }"


def _require_iso_date(text: str) -> str:
    # Without this check, Pydantic would read 20260301 as a Unix timestamp.
    if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        raise PydanticCustomError("date", "Input should be a day, such as 2026-03-01")
    return text


Date = Annotated[date, BeforeValidator(_require_iso_date)]
LocationId = Annotated[
    str,
    Path(
        description="A GeoNames id, an ICAO code, a site's id, or `geo:LATITUDE,LONGITUDE`.",
        examples=["EGLL", "geo:44.43,-110.59"],
    ),
]


async def _wanted_weather(
    units: Units,
    forecast: Annotated[bool, Query(description="Adds the daily forecast.")] = False,
    days: Annotated[int, Query(ge=0, le=16, description="The number of forecast days, starting today.")] = 7,
    hourly: Annotated[bool, Query(description="Adds the hourly forecast.")] = False,
    hours: Annotated[int, Query(ge=0, le=384, description="The number of forecast hours, from now.")] = 24,
    air_quality: Annotated[bool, Query(alias="airQuality", description="Adds the air quality.")] = False,
) -> Json:
    return {
        "units": units,
        "forecast": forecast,
        "days": days,
        "hourly": hourly,
        "hours": hours,
        "airQuality": air_quality,
    }


WantedWeather = Annotated[Json, Depends(_wanted_weather)]
"""The GraphQL variables that say which parts of a location's weather to return."""

router = graph_router("locations")


def unknown_location_message(id: str) -> str:
    return f"There is no location {id!r:.80}; find its id with /v1/locations?search=NAME."


@router.get("/locations/{id}", summary="A location's weather and alerts", response_model=LocationInFull)
async def get_location(graph: Graph, id: LocationId, wanted: WantedWeather) -> Response:
    return as_json(
        await graph.execute(LOCATION_QUERY, "location", unknown_location_message(id), id=id, **wanted)
    )


# This is not under /v1/locations, where any word could be a site's id.
@router.get("/point", summary="The weather and alerts at any coordinates", response_model=LocationInFull)
async def get_point(
    graph: Graph,
    latitude: Annotated[float, Query(ge=-90, le=90, examples=[44.43])],
    longitude: Annotated[float, Query(ge=-180, le=180, examples=[-110.59])],
    wanted: WantedWeather,
) -> Response:
    """The coordinates are rounded to 0.01°. The point's `id` works wherever a location's does."""
    return as_json(
        await graph.execute(POINT_QUERY, "locationAt", latitude=latitude, longitude=longitude, **wanted)
    )


@router.get(
    "/locations/{id}/historical",
    summary="A location's past days",
    response_model=list[Day],
    responses=CSV_RESPONSES,
)
async def get_history(
    graph: Graph,
    id: LocationId,
    first: Annotated[Date, Query(alias="from", examples=["2026-03-01"])],
    last: Annotated[Date, Query(alias="to", examples=["2026-03-31"])],
    units: Units,
    wants_csv: WantsCsv,
    columns: Annotated[
        Literal["basic", "all"], Query(description="With `all`, a CSV has every field that JSON has.")
    ] = "basic",
) -> Response:
    """Returns each day that has readings, oldest first. The range is inclusive and at most 1,830 days."""
    days: list[Json] = []
    for start, end in _query_ranges(first, last):
        variables = {"id": id, "units": units, "first": start.isoformat(), "last": end.isoformat()}
        days += await graph.execute(
            HISTORY_QUERY, "location.history", unknown_location_message(id), **variables
        )
    if not wants_csv:
        return as_json(days)
    location = await graph.execute(NAME_QUERY, "location", unknown_location_message(id), id=id)
    header = CSV_COLUMNS[columns]
    text = csv_text(header, ([day[name] for name in header] for day in days))
    return csv_response(text, location, f"{first}_{last}.csv")


def _query_ranges(first: date, last: date) -> list[tuple[date, date]]:
    """Halves a long range, because five years with every field can exceed one query's work limit.

    An invalid range is left whole, so that GraphQL rejects it.
    """
    days = (last - first).days + 1
    if not MAX_HISTORY_DAYS // 2 < days <= MAX_HISTORY_DAYS:
        return [(first, last)]
    middle = first + timedelta(days // 2)
    return [(first, middle - timedelta(1)), (middle, last)]
