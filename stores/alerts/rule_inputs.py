"""Finds the data for alert rules: the source that a location's rule should follow, its readings, and models.

A source is a station or an airport. An outlook is a location's forecasts merged into one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Table, select

from core.clock import DAY, HOUR, Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather import sharing
from core.weather.batches import unretracted
from core.weather.columns import Columns
from core.weather.current import NEARBY_RADIUS_KM, STALE_AFTER
from core.weather.events import DATA_POINT_NAMES
from core.weather.forecasts import Step
from core.weather.outlook import Outlook
from core.weather.providers import MODEL_PROVIDERS, OPEN_METEO_AIR
from core.weather.rules import forecasts as forecast_rules
from core.weather.rules.criteria import Criterion
from core.weather.rules.forecasts import Period
from core.weather.rules.readings import SourceSeries
from core.weather.rules.series import Source
from core.weather.rules.values import instant_value, last_measured
from stores import air_quality, current, forecasts, locations
from stores.alerts import forecast_state
from stores.current import SourceKey
from stores.history.spans import Origin, Span
from stores.locations import Location, LocationKind, geometry
from stores.readings import retractions, series

# Only the weather is the same for miles around. A leak or the soil at another site says nothing.
SHARED_MEASUREMENTS = frozenset(DATA_POINT_NAMES) - {"batteryVoltage", "precipitationTotal"}
AIR_MEASUREMENTS = ("pm25", "pm10")
"""The measurements that are estimated by the air quality model, and not by the forecast."""
LOCATIONS_PER_READ = 20
# Every review of a rule renews its rows in `awaited`, so an older row is of no rule.
AWAIT_FOR = DAY

# The measurements that some rule would take from a location, if the location had a fresh value.
awaited = Table(
    "alert_rule_awaited",
    metadata,
    Column("location", Key, primary_key=True),
    Column("measurement", Key, primary_key=True),
    Column("expires_at", BigInteger, nullable=False, index=True),
)

_MeasuredTimes = dict[str, dict[str, Millis]]
"""For each source at a location, when it last sent each name."""


class Candidate(NamedTuple):
    """A source that has a fresh value of a measurement."""

    key: SourceKey
    distance_km: float


class Selection(NamedTuple):
    nearest: list[Candidate]
    """The sources at the nearest location that has a fresh value, the one with the newest value first."""
    passed_over: list[str]
    """The nearer locations, which have no fresh value."""


class Model(NamedTuple):
    """The forecast that a location shows."""

    location: str
    """The location that it was made for."""
    outlook: Outlook
    steps: list[Step]


def source(connection: Connection, key: SourceKey, followed: SourceSeries) -> Source:
    return Source(*key, followed.time_zone, followed.max_gap, partial(_stored_readings, connection, key))


def _stored_readings(connection: Connection, key: SourceKey, start: Millis, stop: Millis) -> Columns:
    [stored] = series.read_unmerged(connection, [Span(*key, start, stop)])
    return unretracted(stored, retractions.by_origin(connection, [key[0]])[Origin(*key)])


class Inputs:
    """Reads the data for a set of rules, once for each location."""

    def __init__(self, connection: Connection, max_forecast_age: Millis, now: Millis) -> None:
        self._connection, self._now = connection, now
        self._issued_since = now - max_forecast_age
        self._nearby: dict[str, list[tuple[str, float]]] = {}
        self._measured: dict[str, _MeasuredTimes] = {}
        self._models: dict[str, Model] = {}

    def select(self, location: Location, measurement: str) -> Selection:
        """Looks for the nearest fresh measurement, as `Location.current` does."""
        near = self._nearest_first(location) if measurement in SHARED_MEASUREMENTS else [(location.id, 0.0)]
        for index, (id, distance_km) in enumerate(near):
            if id not in self._measured:
                ids = [other for other, _ in near[index : index + LOCATIONS_PER_READ]]
                self._measured |= _measured_times(self._connection, ids)
            if fresh := _fresh_sources(self._measured[id], measurement, self._now):
                nearest = [Candidate((id, name), distance_km) for name in fresh]
                return Selection(nearest, [other for other, _ in near[:index]])
        return Selection([], [id for id, _ in near])

    def model(self, location: Location) -> Model:
        """Returns the location's own forecast or, if it has none, the nearest one that it may show."""
        if location.id not in self._models:
            outlook = self._outlook(owner := location.id)
            if not outlook.days:
                nearby = forecasts.near(self._connection, [location])[location]
                is_point = location.kind is LocationKind.POINT
                for other in sharing.shareable(nearby, location.time_zone, is_point=is_point):
                    if other.issued_at >= self._issued_since:
                        outlook = self._outlook(owner := other.location)
                        break
            self._models[location.id] = Model(owner, outlook, forecast_rules.steps_of(outlook))
        return self._models[location.id]

    def estimate(self, location: Location, criterion: Criterion, time: Millis) -> Period | None:
        """Returns a model's value for this time, if any model has one."""
        name = criterion.measurement
        if name in AIR_MEASUREMENTS:
            hours = air_quality.by_locations(self._connection, [location.id]).get(location.id, ())
            value = next((getattr(hour, name) for hour in hours if 0 <= time - hour.time < HOUR), None)
            return None if value is None else Period(time, time, value, OPEN_METEO_AIR)
        if name not in SHARED_MEASUREMENTS:
            return None
        model = self.model(location)
        if period := forecast_rules.estimate(criterion, model.outlook, model.steps, time):
            return period
        # A provider may have supplied current conditions without a forecast.
        shown = current.conditions_at(self._connection, [location])[location.id].observation_at(self._now)
        if (
            shown
            and shown.source in MODEL_PROVIDERS
            and shown.is_fresh(self._now)
            and not criterion.sum_minutes
        ):
            value = instant_value(shown.values, name, shown.source)
            return None if value is None else Period(time, time, value, shown.source)
        return None

    def _outlook(self, id: str) -> Outlook:
        found = forecast_state.recent_outlooks(self._connection, [id], self._issued_since)
        return found[id][0] if id in found else Outlook()

    def _nearest_first(self, location: Location) -> list[tuple[str, float]]:
        if location.id not in self._nearby:
            near = current.nearby_observations(self._connection, [location])[location]
            others = [(id, shown.distance_km or 0.0) for id, shown in near.items() if id != location.id]
            self._nearby[location.id] = [(location.id, 0.0), *others]
        return self._nearby[location.id]


def _measured_times(connection: Connection, ids: Collection[str]) -> dict[str, _MeasuredTimes]:
    found = rows.get(connection, current.current_sources, {(id,) for id in ids}, by=("location",))
    keys = [(id, name) for id, name, _ in found if name not in MODEL_PROVIDERS]
    by_location: dict[str, _MeasuredTimes] = {id: {} for id in ids}
    for (id, name), samples in current.samples_by_sources(connection, keys).items():
        by_location[id][name] = {measurement: sample[0] for measurement, sample in samples.items()}
    return by_location


def _fresh_sources(measured: _MeasuredTimes, measurement: str, now: Millis) -> list[str]:
    """Returns the names of the sources that have a fresh value, the one with the newest value first."""
    ages = sorted((now - last_measured(measurement, name, times), name) for name, times in measured.items())
    return [name for age, name in ages if age <= STALE_AFTER]


def await_measurements(connection: Connection, keys: Collection[tuple[str, str]], now: Millis) -> None:
    """Records that rules are waiting for these (location, measurement) pairs."""
    if keys:
        rows.put(connection, awaited, [(*key, now + AWAIT_FOR) for key in keys])
        connection.execute(awaited.delete().where(awaited.c.expires_at < now))


def awaited_locations(connection: Connection) -> set[str]:
    return set(connection.scalars(select(awaited.c.location).distinct()))


def take_arrived(connection: Connection, ids: Collection[str], now: Millis) -> set[tuple[int, str]]:
    """Stops waiting for the measurements that these locations now have fresh values of.

    Returns the (cell, measurement) pairs of the rules that may want them.
    """
    waiting = rows.get(connection, awaited, {(id,) for id in ids}, by=("location",))
    measured = _measured_times(connection, {id for id, _, _ in waiting})
    arrived = [(id, name) for id, name, _ in waiting if _fresh_sources(measured[id], name, now)]
    rows.remove(connection, awaited, arrived)
    names = defaultdict(list)
    for id, name in arrived:
        names[id].append(name)
    return {
        (cell, name)
        for location in (locations.by_ids(connection, names).values() if names else ())
        for cell in _cells_around([location.point])
        for name in names[location.id]
    }


def cells_near_readings_in(connection: Connection, cells: Collection[int]) -> set[int]:
    """Returns the grid cells whose locations can show the readings of a location in these cells."""
    found = rows.get(connection, current.current_locations, {(cell,) for cell in cells}, by=("cell",))
    return _cells_around((row.latitude, row.longitude) for row in found)


def _cells_around(positions: Iterable[tuple[float, float]]) -> set[int]:
    circles = (geometry.Circle(*position, NEARBY_RADIUS_KM) for position in positions)
    return {cell for circle in circles for cell in circle.bounds().cells()}
