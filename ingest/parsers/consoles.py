"""Parses the form fields that a console (the base unit of a consumer weather station) uploads.

It supports the Weather Underground, Ecowitt and Ambient protocols. An unknown numeric field is stored as a
custom measurement, such as `custom.myfield`.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import parse_qs

from core.clock import Millis, to_millis
from core.errors import BadInputError
from core.weather.events import Measurements
from core.weather.measurements import CUSTOM
from core.weather.validation import FieldError, drop_invalid_values, validate_time
from ingest.parsers.console_fields import (
    AMBIENT_SENSORS,
    FIELDS_BY_STANDARD_MEASUREMENT,
    METADATA_FIELD,
    METRIC_SENSORS,
    SENSORS,
    FieldMapping,
)

FormFields = dict[str, list[str]]

MAX_FIELDS = 500
MISSING_VALUE = -9999
"""The number that a console sends when it has no value."""

# The longest allowed name is shorter than a station's key, so a key that ends up in a field name by mistake
# is never stored.
_CUSTOM_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,30}")


class Upload(NamedTuple):
    time: Millis | None
    """None if the console sent `now` or no time."""
    values: Measurements
    errors: list[FieldError]
    """What was left out, and why. The messages never quote the upload, which could contain the station's
    secret key.
    """


def split_fields(form: str) -> FormFields:
    """Returns the values by lower-case field name. A field may occur several times."""
    try:
        parsed = parse_qs(form, keep_blank_values=True, max_num_fields=MAX_FIELDS)
    except ValueError:
        raise BadInputError(f"an upload has at most {MAX_FIELDS} fields") from None
    fields: FormFields = {}
    for name, texts in parsed.items():
        fields.setdefault(name.strip().lower(), []).extend(text.strip() for text in texts)
    return fields


def read_upload(fields: FormFields, received_at: Millis) -> Upload:
    """Returns the valid measurements, and errors for the others.

    Raises BadInputError if the time is invalid, because none of the measurements is usable then.
    """
    time = _parse_time(fields.get("dateutc", ["now"])[-1], received_at)
    values, errors = {}, []
    known, unknown = _classify_fields(fields)
    for field, (name, convert) in known.items():
        try:
            if (number := _parse_number(fields[field])) is not None:
                values[name] = convert(number)
        except ValueError:
            errors.append(FieldError(name, f"{field} is not a number"))
    for field in unknown:
        with suppress(ValueError):  # Text, such as `weather` or `clouds`, is not a measurement.
            if (number := _parse_number(fields[field])) is None:
                continue
            if _CUSTOM_NAME.fullmatch(field):
                values[f"{CUSTOM}.{field.replace('.', '_')}"] = number
            else:
                errors.append(
                    FieldError(CUSTOM, "a field's name is not 1 to 31 letters, digits, '.', '_' and '-'")
                )
    if "rainin" in fields and not fields.keys() & FIELDS_BY_STANDARD_MEASUREMENT["precipitationTotal"]:
        errors.append(
            FieldError("precipitation", "rainin is a rolling hour, which cannot be summed; add dailyrainin")
        )
    valid_values, range_errors = drop_invalid_values(Measurements.from_names(values))
    return Upload(time, valid_values, errors + range_errors)


def _classify_fields(fields: FormFields) -> tuple[dict[str, FieldMapping], list[str]]:
    """Returns the measurement of each known field, and the unknown fields that may be measurements."""
    known = {}
    # Only the metric variant of the protocols has a field called `outtemp`.
    is_metric = "outtemp" in fields
    for name, candidates in FIELDS_BY_STANDARD_MEASUREMENT.items():
        field = next((field for field in candidates if field in fields), None)
        # In metric uploads, `UV` is a radiation value in the hundreds, not the UV index.
        if field and not (field == "uv" and is_metric):
            known[field] = FieldMapping(name, candidates[field])
    table = METRIC_SENSORS if is_metric else AMBIENT_SENSORS if _is_ambient(fields) else SENSORS
    used_names, unknown = set(), []
    # The fields are sorted so that the result does not depend on the order in which they were sent.
    for field in sorted(fields.keys() - known.keys()):
        if (mapping := table.get(field)) and mapping.name not in used_names:
            known[field] = mapping
            used_names.add(mapping.name)
        elif not METADATA_FIELD.fullmatch(field):
            unknown.append(field)
    return known, unknown


def _is_ambient(fields: FormFields) -> bool:
    """Detects an Ambient console.

    Ambient and Ecowitt share an endpoint, but give `batt1` and `hourlyrainin` different meanings.
    """
    station_type = fields.get("stationtype", [""])[-1].lower()
    return station_type.startswith("amb") or not fields.keys().isdisjoint(("mac", "battout", "battin"))


def _parse_number(texts: Sequence[str]) -> float | None:
    """Returns the last value that is not missing. Raises ValueError unless it is a finite number."""
    for text in reversed(texts):
        # Text that is empty, or only dashes and dots, also means a missing value.
        if text.strip("-.") and (number := float(text)) != MISSING_VALUE:
            if not math.isfinite(number):
                raise ValueError
            return number
    return None


def _parse_time(text: str, received_at: Millis) -> Millis | None:
    if text.lower() in ("now", ""):
        return None
    try:
        # Some firmware percent-encodes the `+` that stands for a space, so it is still a `+` after decoding.
        timestamp = datetime.strptime(text.replace("+", " "), "%Y-%m-%d %H:%M:%S").replace(tzinfo=UTC)
    except ValueError:
        raise BadInputError("dateutc must be `now` or a time in UTC such as 2026-03-01 12:00:00") from None
    if time_error := validate_time(to_millis(timestamp), received_at):
        raise BadInputError(time_error.message)
    return to_millis(timestamp)
