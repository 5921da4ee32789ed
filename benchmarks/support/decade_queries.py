"""The queries of the `decade` benchmark, in GraphQL and InfluxQL, with checks that compare Barograph's
responses with values computed by numpy.

`weather` is the synthetic readings that were imported, and `step` is the period of one result: MONTH or HOUR.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.support.synthetic_weather import FIELDS, WeatherSeries
from tests.support.deployment import open_client

# The API rounds means to a tenth.
TOLERANCE = 0.051
_NUMPY_TYPE_BY_STEP = {"MONTH": "datetime64[M]", "HOUR": "datetime64[h]"}
_INFLUX_INTERVAL_BY_STEP = {"MONTH": "30d", "HOUR": "1h"}


class TimedQuery(NamedTuple):
    name: str
    milliseconds: int
    """The target response time."""
    graphql: str
    influx: str
    check: Callable[[Any], None]


def timed_queries(weather: WeatherSeries) -> list[TimedQuery]:
    years = weather.times.astype("datetime64[ms]").astype("datetime64[Y]")
    last_year = weather.part(int(np.searchsorted(years, years[-1])), len(years))
    return [
        _series_query("months of seven fields by `series`", 50, weather, "MONTH"),
        _measurements_query("months of seven fields by `measurements`", 50, weather, "MONTH", FIELDS),
        _series_query("a year of hours of seven fields by `series`", 200, last_year, "HOUR"),
        _measurements_query(
            "a year of hourly temperatures by `measurements`", 200, last_year, "HOUR", FIELDS[:1]
        ),
    ]


def _series_query(name, milliseconds, weather, step):
    selection = f"series({_arguments(weather, step)}) {{ time {' '.join(FIELDS)} }}"
    influx = _influx_statement([_aggregate(field_name) for field_name in FIELDS], weather, step)
    return TimedQuery(
        name, milliseconds, _graphql_query(selection), influx, partial(_check_series, weather, step)
    )


def _measurements_query(name, milliseconds, weather, step, names):
    quoted = ", ".join(f'"{field_name}"' for field_name in names)
    selection = (
        f"measurements(names: [{quoted}], {_arguments(weather, step)}) "
        "{ name points { time value min max } }"
    )
    columns = [
        column
        for field_name in names
        for column in (_aggregate(field_name), f"min({field_name})", f"max({field_name})")
    ]
    check = partial(_check_measurements, weather, step)
    return TimedQuery(
        name, milliseconds, _graphql_query(selection), _influx_statement(columns, weather, step), check
    )


def _graphql_query(selection):
    return f"query($id: ID!) {{ station(id: $id) {{ found: {selection} }} }}"


def _whole_day_range(weather):
    first, last = weather.times[[0, -1]].astype("datetime64[ms]").astype("datetime64[D]")
    return f"{first}T00:00:00Z", f"{last + 1}T00:00:00Z"


def _arguments(weather, step):
    start, end = _whole_day_range(weather)
    return f'from: "{start}", to: "{end}", step: {step}'


def _aggregate(field):
    """Returns the InfluxQL aggregate for a field, such as `mean(temperature)`."""
    return f"{ {'precipitation': 'sum', 'windGust': 'max'}.get(field, 'mean') }({field})"


def _influx_statement(columns, weather, step):
    start, end = _whole_day_range(weather)
    interval = _INFLUX_INTERVAL_BY_STEP[step]
    time_filter = f"time >= '{start}' AND time < '{end}'"
    return f"SELECT {', '.join(columns)} FROM weather WHERE {time_filter} GROUP BY time({interval})"


def _grouped(weather, step, field):
    """Returns the start time of each period, and the field's values within each period."""
    periods, first_indexes = np.unique(
        weather.times.astype("datetime64[ms]").astype(_NUMPY_TYPE_BY_STEP[step]), return_index=True
    )
    starts = np.datetime_as_string(periods.astype("datetime64[s]"), "s", "UTC").tolist()
    return starts, np.split(weather.column(field), first_indexes[1:])


def _query_result(response):
    if "errors" in response:
        raise SystemExit(f"A query failed: {response['errors']}")
    return response["data"]["station"]["found"]


def _check_points(points, key, weather, step, field, reduce):
    """Checks that each point's `key` equals `reduce` of the field's values in that point's period."""
    starts, groups = _grouped(weather, step, field)
    if [point["time"] for point in points] != starts:
        raise SystemExit(
            f"The {len(points):,} points by {step} are not at the {len(starts):,} expected times."
        )
    for point, group in zip(points, groups, strict=True):
        if abs(point[key] - reduce(group)) > TOLERANCE:
            raise SystemExit(f"{point} should have {reduce(group)} as {key}, from {field}.")


def _check_series(weather, step, response):
    for field, reduce in (("temperature", np.mean), ("pressure", np.mean), ("precipitation", np.sum)):
        _check_points(_query_result(response), field, weather, step, field, reduce)


def _check_measurements(weather, step, response):
    [points] = [
        measurement["points"]
        for measurement in _query_result(response)
        if measurement["name"] == "temperature"
    ]
    for key, reduce in (("value", np.mean), ("min", np.min), ("max", np.max)):
        _check_points(points, key, weather, step, "temperature", reduce)


async def check_last_day(url: str, station_id: str, weather: WeatherSeries) -> None:
    days = weather.times.astype("datetime64[ms]").astype("datetime64[D]")
    temperatures = weather.column("temperature")[days == days[-1]]
    query = _graphql_query(f'history(from: "{days[-1]}", to: "{days[-1]}") {{ high low }}')
    async with open_client(url) as client:
        days_returned = _query_result(await client.execute(query, id=station_id))
    if days_returned != [{"high": temperatures.max(), "low": temperatures.min()}]:
        raise SystemExit(f"The API returned the wrong high and low for the last day: {days_returned}.")
