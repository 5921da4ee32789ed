"""The events on the weather topics. They are stored as JSON, so a field may be added but never changed."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from hashlib import blake2b
from typing import Any

import msgspec

from core.clock import Millis


class Condition(StrEnum):
    """From the mildest to the most notable."""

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


# Chunks store a condition as its position here, so a new one goes at the end.
CONDITIONS = tuple(Condition)
CONDITION_CODES = {condition: float(code) for code, condition in enumerate(CONDITIONS)}
# The names of two columns that are not measurements.
CONDITION, ALTIMETER = "condition", "altimeter"


class Measurements(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    """In °C, %, hPa at sea level, m/s, degrees, mm and V. None is not measured, never zero."""

    temperature: float | None = None
    humidity: float | None = None
    pressure: float | None = None
    wind_speed: float | None = None
    wind_gust: float | None = None
    wind_direction: float | None = None
    precipitation: float | None = None
    """Fallen since the source's previous reading."""
    precipitation_total: float | None = None
    """A counter, which may reset at any time."""
    uv_index: float | None = None
    battery_voltage: float | None = None
    condition: Condition | None = None
    sensors: dict[str, float] | None = None
    """By a name that the registry allows, other than the standard fields above. Never empty."""

    def by_name(self) -> dict[str, float]:
        """All that was measured, with the condition as its code."""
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


STANDARD_FIELDS = {field.encode_name: field.name for field in msgspec.structs.fields(Measurements)[:-2]}
"""For each measurement that has a field of its own in `Measurements`, that field."""
POINT_SENSORS = ("dewPoint", "feelsLike", "solarRadiation", "rainRate")
"""The other measurements that a data point shows."""
POINT_NAMES = (*STANDARD_FIELDS, CONDITION, *POINT_SENSORS)


class Reading(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", tag="reading", gc=False):
    id: str
    """Empty, unless its request had an idempotency key. Formats 1 and 2 put `content_id` here instead."""
    source: str
    """A station's code, or a provider's name."""
    location: str
    time: Millis
    received_at: Millis
    values: Measurements
    version: int = 0
    """Given by the pipeline. It rises within the source and location."""
    altimeter: float | None = None
    """An airport's, in hPa. Every report has it, unlike sea-level pressure, so falls are judged by it."""


class ReadingBatch(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", tag="batch", gc=False):
    """Readings of one source, packed by column. `core.weather.batches` makes and reads them."""

    id: str
    source: str
    location: str
    time: Millis
    """The earliest reading's."""
    last_time: Millis
    received_at: Millis
    count: int
    data: bytes
    version: int = 0
    """The first reading's."""
    unordered: bool = False
    """Not every reading is later than the one before it."""


class Retraction(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", tag="retraction", gc=False):
    """Takes back a source's readings from `start` up to, but without, `end`, unless they came after it."""

    id: str
    source: str
    location: str
    start: Millis
    end: Millis
    received_at: Millis
    version: int = 0

    @property
    def time(self) -> Millis:
        return self.start

    def spans(self, reading: Reading | ReadingBatch) -> bool:
        """It spans a batch if it reaches into it."""
        same_origin = (reading.location, reading.source) == (self.location, self.source)
        last = reading.time if isinstance(reading, Reading) else reading.last_time
        return same_origin and self.start <= last and reading.time < self.end

    def covers(self, reading: Reading) -> bool:
        return self.spans(reading) and reading.received_at <= self.received_at


def event_id(*parts: object) -> str:
    return blake2b(msgspec.json.encode(parts), digest_size=16).hexdigest()


def stamp_reading(
    source: str, location: str, time: Millis, values: Measurements, received_at: Millis
) -> Reading:
    return Reading("", source, location, time, received_at, values)


def content_id(reading: Reading) -> str:
    """The same for a retry or a second import. Fingerprints of it are stored, so it can never change."""
    return event_id(reading.source, reading.location, reading.time, reading.values)


def stamp_retraction(
    source: str, location: str, start: Millis, end: Millis, received_at: Millis
) -> Retraction:
    id = event_id(source, location, start, end, received_at)
    return Retraction(id, source, location, start, end, received_at)


def id_after_retractions(id: str, reading: Reading, retractions: Iterable[Retraction]) -> str:
    """A reading that is sent again after a retraction gets another id, or it would pass for a repeat."""
    spanning = [
        (retraction.received_at, retraction.id) for retraction in retractions if retraction.spans(reading)
    ]
    return event_id(id, max(spanning)[1]) if spanning else id
