"""What `decade` asks about its readings, and the right answers, which numpy works out."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.weather import FIELDS, Weather
from tests.system.deployment import client_of

# The API rounds means to a tenth.
TOLERANCE = 0.051
_UNITS = {"MONTH": "datetime64[M]", "HOUR": "datetime64[h]"}
_INTERVALS = {"MONTH": "30d", "HOUR": "1h"}


class Question(NamedTuple):
    name: str
    milliseconds: int
    """The target."""
    graphql: str
    influx: str
    check: Callable[[Any], None]


def questions(sky: Weather) -> list[Question]:
    years = sky.times.astype("datetime64[ms]").astype("datetime64[Y]")
    last_year = sky.part(int(np.searchsorted(years, years[-1])), len(years))
    return [
        _series("months of seven fields by `series`", 50, sky, "MONTH"),
        _measurements("months of seven fields by `measurements`", 50, sky, "MONTH", FIELDS),
        _series("a year of hours of seven fields by `series`", 200, last_year, "HOUR"),
        _measurements("a year of hourly temperatures by `measurements`", 200, last_year, "HOUR", FIELDS[:1]),
    ]


def _series(name, milliseconds, sky, step):
    field = f"series({_arguments(sky, step)}) {{ time {' '.join(FIELDS)} }}"
    influx = _statement([_aggregate(one) for one in FIELDS], sky, step)
    return Question(name, milliseconds, _query(field), influx, partial(_check_series, sky, step))


def _measurements(name, milliseconds, sky, step, names):
    listed = ", ".join(f'"{one}"' for one in names)
    field = (
        f"measurements(names: [{listed}], {_arguments(sky, step)}) {{ name points {{ time value min max }} }}"
    )
    columns = [column for one in names for column in (_aggregate(one), f"min({one})", f"max({one})")]
    check = partial(_check_measurements, sky, step)
    return Question(name, milliseconds, _query(field), _statement(columns, sky, step), check)


def _query(field):
    return f"query($id: ID!) {{ station(id: $id) {{ found: {field} }} }}"


def _span(sky):
    first, last = sky.times[[0, -1]].astype("datetime64[ms]").astype("datetime64[D]")
    return f"{first}T00:00:00Z", f"{last + 1}T00:00:00Z"


def _arguments(sky, step):
    start, end = _span(sky)
    return f'from: "{start}", to: "{end}", step: {step}'


def _aggregate(field):
    return f"{ {'precipitation': 'sum', 'windGust': 'max'}.get(field, 'mean') }({field})"


def _statement(columns, sky, step):
    start, end = _span(sky)
    during = f"time >= '{start}' AND time < '{end}'"
    return f"SELECT {', '.join(columns)} FROM weather WHERE {during} GROUP BY time({_INTERVALS[step]})"


def _grouped(sky, step, field):
    """Each period's start, and the field's values in it."""
    periods, firsts = np.unique(sky.times.astype("datetime64[ms]").astype(_UNITS[step]), return_index=True)
    starts = np.datetime_as_string(periods.astype("datetime64[s]"), "s", "UTC").tolist()
    return starts, np.split(sky.column(field), firsts[1:])


def _found(answer):
    if "errors" in answer:
        raise SystemExit(f"A query failed: {answer['errors']}")
    return answer["data"]["station"]["found"]


def _check_points(points, key, sky, step, field, reduce):
    starts, groups = _grouped(sky, step, field)
    if [point["time"] for point in points] != starts:
        raise SystemExit(f"The {len(points):,} points by {step} are not at the {len(starts):,} right times.")
    for point, group in zip(points, groups, strict=True):
        if abs(point[key] - reduce(group)) > TOLERANCE:
            raise SystemExit(f"{point} should have {reduce(group)} as {key}, from {field}.")


def _check_series(sky, step, answer):
    for field, reduce in (("temperature", np.mean), ("pressure", np.mean), ("precipitation", np.sum)):
        _check_points(_found(answer), field, sky, step, field, reduce)


def _check_measurements(sky, step, answer):
    [points] = [one["points"] for one in _found(answer) if one["name"] == "temperature"]
    for key, reduce in (("value", np.mean), ("min", np.min), ("max", np.max)):
        _check_points(points, key, sky, step, "temperature", reduce)


async def check_last_day(url: str, code: str, sky: Weather) -> None:
    days = sky.times.astype("datetime64[ms]").astype("datetime64[D]")
    temperatures = sky.column("temperature")[days == days[-1]]
    query = _query(f'history(from: "{days[-1]}", to: "{days[-1]}") {{ high low }}')
    async with client_of(url) as client:
        found = _found(await client.answer(query, id=code))
    if found != [{"high": temperatures.max(), "low": temperatures.min()}]:
        raise SystemExit(f"The last day shows as {found}.")
