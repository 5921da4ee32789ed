"""Shared code for the parsers of weather providers' forecasts: JSON decoding, unit conversion and validation.

A `Forecast` consists of steps (the values for one time, usually hourly) and daily summaries.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import msgspec

from core.clock import Millis, rfc3339
from core.errors import BadInputError
from core.weather.forecasts import (
    SENSOR_KINDS,
    Day,
    Forecast,
    Step,
    all_in_range,
    range_errors,
    validate_forecast,
)
from core.weather.topics import WeatherEvent
from core.weather.units import UNITS, Quantity, Unit
from core.weather.validation import EARLIEST_TIME, QUANTITIES
from stores.locations import Location, geometry

T = TypeVar("T")
StepOrDay = TypeVar("StepOrDay", Step, Day)
Latitude = Annotated[float, msgspec.Meta(ge=-90, le=90)]
Longitude = Annotated[float, msgspec.Meta(ge=-180, le=180)]

# A response for 100 locations with 16 days of hourly values is under 3 MB.
MAX_FORECAST_BYTES = 16 * 2**20
# A response whose coordinates are farther than this from the location causes a warning. Some distance is
# normal, because they are the coordinates of a model's grid cell, and the coarsest cells are 55 km wide.
MAX_DISTANCE_KM = 50
LATEST_TIME = 7_258_118_400_000  # 2200-01-01
# All land lies between these heights, in metres.
MIN_ELEVATION, MAX_ELEVATION = -500, 9000

# The physical quantity (such as temperature or speed) of each field, which its unit must match.
_QUANTITIES = {
    **QUANTITIES,
    **{field: kind.quantity for field, kind in SENSOR_KINDS.items()},
    "high": Quantity.TEMPERATURE,
    "low": Quantity.TEMPERATURE,
}
# Open-Meteo gives snowfall in centimetres, and visibility in metres or feet.
_UNITS = UNITS | {
    "cm": Unit(Quantity.LENGTH, 10),
    "m": Unit(Quantity.DISTANCE, 0.001),
    "ft": Unit(Quantity.DISTANCE, 0.0003048),
}
_UNIT_ALIASES = {
    "°C": "C",
    "celsius": "C",
    "°F": "F",
    "fahrenheit": "F",
    "mp/h": "mph",
    "kn": "kt",
    "inch": "in",
}
# The accepted unit labels of the fields that need no conversion.
_UNCONVERTED_UNITS = {
    "humidity": ("%",),
    "cloud_cover": ("%",),
    "precipitation_probability": ("%",),
    "wind_direction": ("°", "degrees"),
    "uv_index": ("", "1"),
}


@dataclass
class ParsedResponse:
    """The events that were parsed from one response."""

    events: list[WeatherEvent] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Messages about values that were left out, and other warnings."""
    description: list[str] = field(default_factory=list)
    """Lines for the user that say how the units and the time zone were interpreted."""

    def add(self, forecast: Forecast) -> None:
        if errors := validate_forecast(forecast):
            raise BadInputError(f"the forecast for {forecast.location} is invalid: {errors[0].message}")
        self.events.append(forecast)
        self.describe(f"issued: {rfc3339(forecast.time)}")

    def describe(self, line: str) -> None:
        if line not in self.description:
            self.description.append(line)

    def warn_if_elsewhere(self, location: Location, point: tuple[float, float]) -> None:
        if (km := geometry.distance_km(location.point, point)) > MAX_DISTANCE_KM:
            self.errors.append(
                f"the response is for {point[0]:g}, {point[1]:g}, "
                f"which is {km:,.0f} km from {location.name}; it was accepted anyway, so check the location"
            )

    def drop_out_of_range(self, entry: StepOrDay, label: str) -> StepOrDay:
        """Returns the entry with its out-of-range values set to None, and records an error for each."""
        errors = range_errors(entry)
        self.errors += [f"{label}: {error.message}" for error in errors]
        return msgspec.structs.replace(entry, **{str(error.field): None for error in errors})

    def checked_steps(self, steps: list[Step], location: Location) -> list[Step]:
        """Applies `drop_out_of_range` to each step."""
        if all_in_range(steps):
            return steps
        return [self.drop_out_of_range(step, error_label(location, step.time)) for step in steps]

    def convert_to_metric(
        self, field_name: str, variable: str, units: Mapping[str, str], values: Sequence[float | None]
    ) -> list[float | None]:
        """Converts the values of the provider's `variable` to the metric unit of our `field_name`.

        The response must state the unit; none is ever assumed.
        """
        if all(value is None for value in values):
            return list(values)
        if (label := units.get(variable)) is None:
            raise BadInputError(f"the response states no unit for {variable}; save the complete response")
        self.describe(f"{variable}: {label or 'no unit'}")
        if label in _UNCONVERTED_UNITS.get(field_name, ()):
            return list(values)
        unit = _UNITS.get(_UNIT_ALIASES.get(label, label))
        if unit is None or unit.quantity is not _QUANTITIES.get(field_name):
            raise BadInputError(
                f"{variable} is in {label[:40]!r}, which is no known unit for it; request the default units"
            )
        # Values repeat a lot, so each distinct one is converted only once.
        metric = {value: None if value is None else unit.to_metric(value) for value in set(values)}
        return [metric[value] for value in values]


def decode_json(body: bytes, provider: str) -> Any:
    if len(body) > MAX_FORECAST_BYTES:
        raise BadInputError(
            f"the response is over {MAX_FORECAST_BYTES >> 20} MiB; ask {provider} for fewer locations"
        )
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"this is not JSON ({error}); use {provider}'s response unchanged") from None


def convert_json(document: Any, target_type: type[T], provider: str) -> T:
    """Converts decoded JSON to the given type, or raises BadInputError."""
    try:
        return msgspec.convert(document, target_type)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInputError(f"this is not a forecast from {provider} ({error}); check the format") from None


def error_label(location: Location, time: Millis) -> str:
    return f"{location.name} at {rfc3339(time)}"


def known_elevation(metres: float | None) -> float | None:
    """Returns None for the values with which providers say that they have no elevation, such as NaN."""
    return metres if metres is not None and MIN_ELEVATION <= metres <= MAX_ELEVATION else None


def checked_time(time: Millis) -> Millis:
    if not EARLIEST_TIME <= time < LATEST_TIME:
        raise BadInputError(
            "the response has a time outside the years 1800 to 2199; import it without editing it"
        )
    return time
