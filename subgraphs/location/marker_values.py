"""Finds the newest value of one measurement for each station or place on a map.

It reads only what is stored for the marker itself. So it causes no fetch, and never shows one value at two
places. The `*_WORK` constants are charges to the request's CPU budget, in units of about one microsecond.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from core import work
from core.clock import DAY, Millis
from core.weather import derived
from core.weather.current import Observation, Sample
from core.weather.events import DATA_POINT_NAMES, STANDARD_FIELDS
from core.weather.providers import MODEL_PROVIDERS
from stores import air_quality, current, forecasts
from stores.markers import Marker
from subgraphs.location.air import current_hour
from subgraphs.location.forecasts import ShownForecast
from subgraphs.location.loaders import AIR_WORK, FORECAST_WORK, LATEST_WORK, work_of_latest

# An older forecast is no longer refreshed, so it says too little about the weather now.
MAX_FORECAST_AGE = DAY
AIR_QUALITY_NAMES = ("pm25", "pm10")


class Value(NamedTuple):
    amount: float
    time: Millis
    modelled: bool = False


def station_values(connection: Connection, stations: Sequence[Marker], name: str) -> dict[str, Value | None]:
    """Returns the values by station code. They are those of `Station.current` or `Station.sensors`."""
    sources = [(station.location, station.key) for station in stations]
    if name not in DATA_POINT_NAMES:
        samples = current.samples_by_sources(connection, sources)
        work.spend(sum(LATEST_WORK + len(by_name) for by_name in samples.values()))
        return {code: _sensor_value(by_name, name) for (_, code), by_name in samples.items()}
    # Most stations are the newest source at their location, so their observation is stored ready-made.
    newest = current.own_observations(connection, [location for location, _ in sources])
    observations: dict[str, Observation | None] = {
        code: newest[id] for id, code in sources if id in newest and newest[id].source == code
    }
    others = [(id, code) for id, code in sources if id in newest and code not in observations]
    for (_, code), state in current.by_sources(connection, others).items():
        work.spend(LATEST_WORK + work_of_latest(state))
        observations[code] = state.observation(code)
    return {code: _observed_value(observation, name) for code, observation in observations.items()}


def place_values(
    connection: Connection, places: Sequence[Marker], name: str, now: Millis
) -> dict[str, Value | None]:
    """Returns the values by location id. A place without a fresh measurement gets its forecast's estimate."""
    ids = [place.key for place in places]
    if name in AIR_QUALITY_NAMES:
        return _air_quality_values(connection, ids, name, now)
    if name not in DATA_POINT_NAMES:
        return {}
    observations = current.own_observations(connection, ids)
    values = {id: _observed_value(observation, name) for id, observation in observations.items()}
    unmeasured = [id for id in ids if not (id in observations and observations[id].is_fresh_measurement(now))]
    issue_times = forecasts.issue_times(connection, unmeasured)
    recent = [id for id, issued_at in issue_times.items() if now - issued_at <= MAX_FORECAST_AGE]
    work.spend(FORECAST_WORK * len(recent))
    for id, outlook in forecasts.outlooks_by_location(connection, recent).items():
        best = ShownForecast(id, outlook).best_current(observations.get(id), now)
        if best is not observations.get(id) and (value := _observed_value(best, name)):
            values[id] = value._replace(modelled=True)
    return values


def _air_quality_values(
    connection: Connection, ids: list[str], name: str, now: Millis
) -> dict[str, Value | None]:
    values: dict[str, Value | None] = {}
    for id, hours in air_quality.by_locations(connection, ids).items():
        work.spend(AIR_WORK)
        if (hour := current_hour(hours, now)) and (amount := getattr(hour, name)) is not None:
            values[id] = Value(amount, hour.time, modelled=True)
    return values


def _observed_value(observation: Observation | None, name: str) -> Value | None:
    if observation is None:
        return None
    values = observation.values
    field = STANDARD_FIELDS.get(name)
    amount = getattr(values, field) if field else (values.sensors or {}).get(name)
    if amount is None and name == "dewPoint":
        amount = derived.dew_point(values.temperature, values.humidity)
    elif amount is None and name == "feelsLike":
        amount = derived.feels_like(values.temperature, values.humidity, values.wind_speed)
    return None if amount is None else Value(amount, observation.time, observation.source in MODEL_PROVIDERS)


def _sensor_value(samples: Mapping[str, Sample], name: str) -> Value | None:
    """Many stations number even their only sensor of a kind, so `pm25.1` stands for `pm25`."""
    if not (sample := max(samples.get(name, ()), samples.get(f"{name}.1", ()))):
        return None
    return Value(sample[-1], int(sample[0]))
