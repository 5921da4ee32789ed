"""What the readers of providers' forecasts have in common."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import msgspec

from core.clock import Millis, rfc3339
from core.errors import BadInputError
from core.weather.forecasts import Day, Forecast, Step, forecast_faults, impossible
from core.weather.topics import WeatherEvent
from core.weather.units import UNITS, Quantity
from core.weather.validation import EARLIEST, QUANTITIES
from stores.locations import Location, geometry

T = TypeVar("T")
Entry = TypeVar("Entry", Step, Day)
Latitude = Annotated[float, msgspec.Meta(ge=-90, le=90)]
Longitude = Annotated[float, msgspec.Meta(ge=-180, le=180)]

# A hundred places with 16 days of hours each are under 3 MB.
MAX_BYTES = 16 * 2**20
# A reply names its grid cell, and the coarsest models' cells are 55 km wide.
ELSEWHERE_KM = 50
LATEST = 7_258_118_400_000  # 2200-01-01

_QUANTITIES = QUANTITIES | {"high": Quantity.TEMPERATURE, "low": Quantity.TEMPERATURE}
_SPELLINGS = {
    "°C": "C",
    "celsius": "C",
    "°F": "F",
    "fahrenheit": "F",
    "mp/h": "mph",
    "kn": "kt",
    "inch": "in",
}
_PLAIN_UNITS = {
    "humidity": ("%",),
    "precipitation_probability": ("%",),
    "wind_direction": ("°", "degrees"),
    "uv_index": ("", "1"),
}


@dataclass
class Reply:
    events: list[WeatherEvent] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """The values that were dropped, and warnings."""
    description: list[str] = field(default_factory=list)
    """The units and the zone, as read."""

    def add(self, forecast: Forecast) -> None:
        if faults := forecast_faults(forecast):
            raise BadInputError(f"the reply for {forecast.location} is refused: {faults[0].message}")
        self.events.append(forecast)
        self.describe(f"issued: {rfc3339(forecast.time)}")

    def describe(self, line: str) -> None:
        if line not in self.description:
            self.description.append(line)

    def warn_if_elsewhere(self, place: Location, point: tuple[float, float]) -> None:
        if (km := geometry.distance_km(place.point, point)) > ELSEWHERE_KM:
            self.faults.append(
                f"the reply is for {point[0]:g}, {point[1]:g}, which is {km:,.0f} km from {place.name}; "
                "it was taken all the same, so check the location"
            )

    def possible(self, entry: Entry, where: str) -> Entry:
        """The entry without its impossible values, which are noted."""
        faults = impossible(entry)
        self.faults += [f"{where}: {fault.message}" for fault in faults]
        return msgspec.structs.replace(entry, **{str(fault.field): None for fault in faults})

    def metric(
        self, ours: str, theirs: str, units: Mapping[str, str], values: Sequence[float | None]
    ) -> list[float | None]:
        """Converts a variable by the unit that the reply states. No unit is ever assumed."""
        if all(value is None for value in values):
            return list(values)
        if (label := units.get(theirs)) is None:
            raise BadInputError(f"the reply states no unit for {theirs}; save it whole, with its units")
        self.describe(f"{theirs}: {label or 'no unit'}")
        if label in _PLAIN_UNITS.get(ours, ()):
            return list(values)
        unit = UNITS.get(_SPELLINGS.get(label, label))
        if unit is None or unit.quantity is not _QUANTITIES.get(ours):
            raise BadInputError(
                f"{theirs} is in {label[:40]!r}, which is no known unit for it; ask for the default units"
            )
        return [None if value is None else unit.to_metric(value) for value in values]


def parse(body: bytes, provider: str) -> Any:
    if len(body) > MAX_BYTES:
        raise BadInputError(
            f"the reply is over {MAX_BYTES >> 20} MiB; ask {provider} for fewer places at once"
        )
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"this is not JSON ({error}); give {provider}'s reply as it was sent") from None


def shaped(document: Any, shape: type[T], provider: str) -> T:
    try:
        return msgspec.convert(document, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInputError(f"this is not a forecast from {provider} ({error}); check the format") from None


def where(place: Location, time: Millis) -> str:
    return f"{place.name} at {rfc3339(time)}"


def checked_time(time: Millis) -> Millis:
    if not EARLIEST <= time < LATEST:
        raise BadInputError("the reply has a time outside the years 1800 to 2199; give it as it was sent")
    return time
