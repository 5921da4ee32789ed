"""REST routes for the time series of any measurement, of a location or of one station, as JSON or CSV."""

import re
from collections import defaultdict
from datetime import date, datetime, timedelta
from typing import Annotated, Literal, NamedTuple
from zoneinfo import ZoneInfo

from fastapi import Depends, Path, Query, Response
from pydantic import AfterValidator, Field
from pydantic_core import PydanticCustomError

from barograph.rest.downloads import CSV_RESPONSES, WantsCsv, csv_response, csv_text
from barograph.rest.graph_client import Graph, GraphClient
from barograph.rest.locations import LocationId, unknown_location_message
from barograph.rest.models import RestModel, Units, selection_set
from barograph.rest.routing import as_json, graph_router
from core.clock import rfc3339, to_millis
from core.http.graphql import Json
from core.weather.local_time import midnight
from gateway.errors import ErrorCode, RequestError

MAX_NAMES = 20
FIRST_YEAR, LAST_YEAR = 1700, 2999
_BOUND_PATTERN = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{1,3})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII)


class SeriesPoint(RestModel):
    time: datetime = Field(description="The time of the reading, or the start of the step.")
    value: float
    min: float | None = Field(description="The lowest reading in the step.")
    max: float | None = Field(description="The highest reading in the step.")
    modelled: bool = Field(description="Whether all or part of the value is from a weather model.")


class Series(RestModel):
    """The values of one measurement over time."""

    name: str
    label: str
    unit: str | None
    aggregation: Literal["MEAN", "SUM", "DIRECTION", "COUNTER"]
    points: list[SeriesPoint]


LOCATION_QUERY = "query RestLocationZone($id: ID!) { location(id: $id) { id name kind timeZone } }"
STATION_QUERY = "query RestStationZone($id: ID!) { station(id: $id) { id code location { timeZone } } }"
_MEASUREMENTS = f"""measurements(names: $names, from: $from, to: $to, step: $step, units: $units) {{
    {selection_set(Series)} {{ {selection_set(SeriesPoint)} }}
}}"""
SERIES_QUERY = f"""query RestMeasurements(
    $id: ID!, $names: [String!]!, $from: DateTime!, $to: DateTime!, $step: Step!, $units: Units!
) {{
    node(id: $id) {{ ... on Location {{ {_MEASUREMENTS} }} ... on Station {{ {_MEASUREMENTS} }} }}
}}"""


def _checked_bound(text: str) -> str:
    try:
        if _BOUND_PATTERN.fullmatch(text) and FIRST_YEAR <= datetime.fromisoformat(text).year <= LAST_YEAR:
            return text
    except ValueError:
        pass
    raise PydanticCustomError(
        "date_or_time",
        "Input should be a day or a time in the years 1700 to 2999, such as 2026-03-01, 2026-03-01T14:30 or "
        "2026-03-01T14:30Z. In a URL, write a plus sign as %2B",
    )


def _checked_names(text: str) -> str:
    if text.count(",") >= MAX_NAMES:
        raise PydanticCustomError("too_long", "Input should have at most {limit} names", {"limit": MAX_NAMES})
    return text


Bound = Annotated[str, AfterValidator(_checked_bound)]


class Selection(NamedTuple):
    names: list[str]
    first: str
    last: str
    step: str
    units: str
    wants_csv: bool


async def _selection(
    names: Annotated[
        Annotated[str, AfterValidator(_checked_names)],
        Query(description=f"Up to {MAX_NAMES} names, separated by commas.", examples=["temperature,pm25"]),
    ],
    first: Annotated[
        Bound,
        Query(
            alias="from",
            description="A day or a time. Without an offset, it is in the location's time zone.",
            examples=["2026-03-01"],
        ),
    ],
    last: Annotated[
        Bound,
        Query(
            alias="to",
            description="A day, which is included, or a time, which is not.",
            examples=["2026-03-31"],
        ),
    ],
    units: Units,
    wants_csv: WantsCsv,
    step: Annotated[
        Literal["raw", "hour", "day", "month", "year"], Query(description="`raw` returns each reading.")
    ] = "hour",
) -> Selection:
    return Selection(list(dict.fromkeys(names.split(","))), first, last, step.upper(), units, wants_csv)


Selected = Annotated[Selection, Depends(_selection)]

router = graph_router("measurements")


@router.get(
    "/locations/{id}/measurements",
    summary="Any measurement of a location over time",
    response_model=list[Series],
    responses=CSV_RESPONSES,
)
async def get_location_measurements(graph: Graph, id: LocationId, selection: Selected) -> Response:
    location = await graph.execute(LOCATION_QUERY, "location", unknown_location_message(id), id=id)
    return await _respond(graph, location["id"], location["timeZone"], location, selection)


@router.get(
    "/stations/{code}/measurements",
    summary="Any measurement of one station over time",
    response_model=list[Series],
    responses=CSV_RESPONSES,
)
async def get_station_measurements(
    graph: Graph, code: Annotated[str, Path(examples=["my-station"])], selection: Selected
) -> Response:
    station = await graph.execute(STATION_QUERY, "station", f"There is no station {code!r:.80}.", id=code)
    if station["location"] is None:
        raise RequestError.with_code(
            ErrorCode.SUBGRAPH_UNAVAILABLE, "The station's time zone is unavailable."
        )
    owner = {"id": station["code"], "name": station["code"]}
    return await _respond(graph, station["id"], station["location"]["timeZone"], owner, selection)


async def _respond(graph: GraphClient, id: str, zone: str, owner: Json, selection: Selection) -> Response:
    """`owner` is what a CSV file is named after."""
    names, first, last, step, units, wants_csv = selection
    time_range = {"from": _instant(first, zone, is_end=False), "to": _instant(last, zone, is_end=True)}
    series = await graph.execute(
        SERIES_QUERY, "node.measurements", id=id, names=names, step=step, units=units, **time_range
    )
    if not wants_csv:
        return as_json(series)
    # Windows allows no colon in a file's name.
    suffix = f"{names[0] if len(names) == 1 else 'measurements'}_{first}_{last}.csv".replace(":", "")
    return csv_response(_to_csv(series, ZoneInfo(zone), with_extremes=step != "RAW"), owner, suffix)


def _instant(bound: str, zone: str, is_end: bool) -> str:
    if "T" not in bound:
        return rfc3339(midnight(date.fromisoformat(bound) + timedelta(days=is_end), zone))
    time = datetime.fromisoformat(bound)
    return rfc3339(to_millis(time if time.tzinfo else time.replace(tzinfo=ZoneInfo(zone))))


def _to_csv(all_series: list[Json], zone: ZoneInfo, with_extremes: bool) -> str:
    """Returns one row for each time. A heading begins with a measurement's kind, so it is never a formula."""
    points_by_time: defaultdict[str, dict[str, Json]] = defaultdict(dict)
    columns = []
    for series in all_series:
        name, unit = series["name"], f" ({series['unit']})" if series["unit"] else ""
        columns.append((f"{name}{unit}", name, "value"))
        if with_extremes and series["aggregation"] == "MEAN":
            columns += [(f"{name} {field}{unit}", name, field) for field in ("min", "max")]
        for point in series["points"]:
            points_by_time[point["time"]][name] = point

    def row(time: str) -> list[object]:
        points = points_by_time[time]
        return [
            datetime.fromisoformat(time).astimezone(zone).isoformat(),
            *(points[name][field] if name in points else None for _, name, field in columns),
            any(point["modelled"] for point in points.values()),
        ]

    header = ["time", *(heading for heading, _, _ in columns), "modelled"]
    # Without a byte order mark, Excel garbles units such as °C.
    return "\N{BYTE ORDER MARK}" + csv_text(
        header, map(row, sorted(points_by_time, key=datetime.fromisoformat))
    )
