"""The events that the weather topics carry (readings, batches of readings and retractions), and their ids.

A source is a station or a provider. A retraction deletes a source's readings in a time range. The events are
stored as JSON, so a field may be added but never renamed or changed.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from hashlib import blake2b
from typing import Any

import msgspec

from core.clock import Millis


class Condition(StrEnum):
    """The kind of weather, ordered from the mildest to the most notable."""

    CLEAR = "CLEAR"
    PARTLY_CLOUDY = "PARTLY_CLOUDY"
    CLOUDY = "CLOUDY"
    FOG = "FOG"
    DRIZZLE = "DRIZZLE"
    RAIN = "RAIN"
    FREEZING_RAIN = "FREEZING_RAIN"
    SLEET = "SLEET"
    SNOW = "SNOW"
    HAIL = "HAIL"
    THUNDERSTORM = "THUNDERSTORM"


# Stored readings encode a condition as its index in this tuple, so a new condition must go at the end.
CONDITIONS = tuple(Condition)
CONDITION_CODES = {condition: float(code) for code, condition in enumerate(CONDITIONS)}
# The names of two stored columns that are not in the registry of measurements (`core.weather.measurements`).
CONDITION, ALTIMETER = "condition", "altimeter"


class Measurements(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    """The values of one reading, in °C, %, hPa at sea level, m/s, degrees, mm and V.

    None means that the value was not measured. It never stands for zero.
    """

    temperature: float | None = None
    humidity: float | None = None
    pressure: float | None = None
    wind_speed: float | None = None
    wind_gust: float | None = None
    wind_direction: float | None = None
    precipitation: float | None = None
    """The amount that fell since the source's previous reading."""
    precipitation_total: float | None = None
    """A running rain counter, which may reset at any time."""
    uv_index: float | None = None
    battery_voltage: float | None = None
    condition: Condition | None = None
    sensors: dict[str, float] | None = None
    """All other measurements, by name, such as `soilMoisture.2`. It is None rather than empty."""

    def by_name(self) -> dict[str, float]:
        """Returns every measured value by its public name, with the condition as its numeric code."""
        named: dict[str, Any] = msgspec.to_builtins(self)
        if self.condition:
            named[CONDITION] = CONDITION_CODES[self.condition]
        if self.sensors is not None:
            named |= named.pop("sensors")
        return named

    @staticmethod
    def from_names(named: Mapping[str, float]) -> "Measurements":
        """The reverse of `by_name`."""
        fields: dict[str, Any] = {}
        sensors = {}
        for name, value in named.items():
            if field := STANDARD_FIELDS.get(name):
                fields[field] = value
            elif name == CONDITION:
                fields[CONDITION] = CONDITIONS[int(value)]
            else:
                sensors[name] = value
        return Measurements(**fields, sensors=sensors or None)


# The last two fields, `condition` and `sensors`, are not numeric.
STANDARD_FIELDS = {field.encode_name: field.name for field in msgspec.structs.fields(Measurements)[:-2]}
"""Maps the public name of each numeric field of `Measurements`, such as `windSpeed`, to its attribute."""
DATA_POINT_SENSORS = (
    "dewPoint",
    "feelsLike",
    "solarRadiation",
    "rainRate",
    "cloudCover",
    "visibility",
    "snowfall",
)
"""The entries of `Measurements.sensors` that the API's data points show beside the standard fields."""
DATA_POINT_NAMES = (*STANDARD_FIELDS, CONDITION, *DATA_POINT_SENSORS)


class Reading(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", tag="reading", gc=False):
    """The values that one source measured at one location and time."""

    id: str
    """A hash derived from the idempotency key of the station's upload, or empty if the upload had no key.

    Events from older releases (storage formats 1 and 2) have their `content_id` here.
    """
    source: str
    """A station's code, or a provider's name."""
    location: str
    time: Millis
    received_at: Millis
    values: Measurements
    version: int = 0
    """A sequence number among the readings of one source and location. The pipeline worker, which
    deduplicates and stores events, assigns it.
    """
    altimeter: float | None = None
    """The altimeter setting in hPa, reported by an airport or derived from station pressure.

    Pressure drop alerts use it, because every airport report has it and not all have sea-level pressure.
    """


class ReadingBatch(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", tag="batch", gc=False):
    """Many readings of one source, packed by column. `core.weather.batches` builds and reads batches."""

    id: str
    source: str
    location: str
    time: Millis
    """The time of the earliest reading."""
    last_time: Millis
    received_at: Millis
    count: int
    data: bytes
    """The packed columns of all `count` readings."""
    version: int = 0
    """The version of the first reading."""
    unordered: bool = False
    """True if the readings' times are not strictly increasing."""


class Retraction(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", tag="retraction", gc=False):
    """Deletes a source's readings with `start <= time < end`, except those received after the retraction."""

    id: str
    source: str
    location: str
    start: Millis
    end: Millis
    received_at: Millis
    version: int = 0
    """Always 0, because retractions get no sequence number."""

    @property
    def time(self) -> Millis:
        return self.start

    def spans(self, reading: Reading | ReadingBatch) -> bool:
        """Returns whether the reading or batch has this retraction's source and location, and overlaps its
        range.
        """
        same_origin = (reading.location, reading.source) == (self.location, self.source)
        last = reading.time if isinstance(reading, Reading) else reading.last_time
        return same_origin and self.start <= last and reading.time < self.end

    def covers(self, reading: Reading) -> bool:
        """Returns whether this retraction deletes the reading."""
        return self.spans(reading) and reading.received_at <= self.received_at


def event_id(*parts: object) -> str:
    """Hashes the parts into a deterministic 128-bit id."""
    return blake2b(msgspec.json.encode(parts), digest_size=16).hexdigest()


def new_reading(
    source: str, location: str, time: Millis, values: Measurements, received_at: Millis
) -> Reading:
    return Reading("", source, location, time, received_at, values)


def content_id(reading: Reading) -> str:
    """Hashes the reading's content, so a retry or a second import gets the same id.

    Fingerprints of this id are stored to detect duplicates, so the formula must never change.
    """
    return event_id(reading.source, reading.location, reading.time, reading.values)


def new_retraction(source: str, location: str, start: Millis, end: Millis, received_at: Millis) -> Retraction:
    id = event_id(source, location, start, end, received_at)
    return Retraction(id, source, location, start, end, received_at)


def id_after_retractions(id: str, reading: Reading, retractions: Iterable[Retraction]) -> str:
    """Returns a new id for a reading that is resent after a retraction, so that it is not a duplicate.

    The new id is derived from `id` and the id of the latest retraction that spans the reading. Without such a
    retraction, `id` is returned.
    """
    spanning = [
        (retraction.received_at, retraction.id) for retraction in retractions if retraction.spans(reading)
    ]
    return event_id(id, max(spanning)[1]) if spanning else id
