"""Reads what consumer stations upload: the fields of Weather Underground, Ecowitt and Ambient."""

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
from core.weather.validation import Fault, keep_possible, time_fault
from ingest.readers.console_fields import (
    AMBIENT_SENSORS,
    METRIC_SENSORS,
    NOT_MEASURED,
    SENSORS,
    STANDARD,
    Field,
)

Fields = dict[str, list[str]]

MAX_FIELDS = 500
MISSING = -9999

# Shorter than a station's key, so that a key which slipped into a field's name is never stored.
_CUSTOM_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,30}")


class Upload(NamedTuple):
    time: Millis | None
    values: Measurements
    faults: list[Fault]
    """What was left out. None quotes the station's text, into which a key may have slipped."""


def split_fields(form: str) -> Fields:
    """By name in lower case. A name may come several times."""
    try:
        sent = parse_qs(form, keep_blank_values=True, max_num_fields=MAX_FIELDS)
    except ValueError:
        raise BadInputError(f"an upload has at most {MAX_FIELDS} fields") from None
    fields: Fields = {}
    for name, texts in sent.items():
        fields.setdefault(name.strip().lower(), []).extend(text.strip() for text in texts)
    return fields


def read_upload(fields: Fields, received_at: Millis) -> Upload:
    """Keeps the good fields. Raises BadInputError if the time is wrong, since then none is of use."""
    time = _time(fields.get("dateutc", ["now"])[-1], received_at)
    values, faults = {}, []
    known, unknown = _meanings(fields)
    for field, (name, convert) in known.items():
        try:
            if (number := _number(fields[field])) is not None:
                values[name] = convert(number)
        except ValueError:
            faults.append(Fault(name, f"{field} is not a number"))
    for field in unknown:
        with suppress(ValueError):  # Text, such as `weather` or `clouds`, is not a measurement.
            if (number := _number(fields[field])) is None:
                continue
            if _CUSTOM_NAME.fullmatch(field):
                values[f"{CUSTOM}.{field.replace('.', '_')}"] = number
            else:
                faults.append(
                    Fault(CUSTOM, "a field's name is not 1 to 31 letters, digits, '.', '_' and '-'")
                )
    if "rainin" in fields and not fields.keys() & STANDARD["precipitationTotal"]:
        faults.append(
            Fault("precipitation", "rainin is a rolling hour, which cannot be summed; add dailyrainin")
        )
    possible, impossible = keep_possible(Measurements.from_names(values))
    return Upload(time, possible, faults + impossible)


def _meanings(fields: Fields) -> tuple[dict[str, Field], list[str]]:
    """What the known fields measure, and the other fields that may be measurements."""
    known = {}
    is_metric = "outtemp" in fields
    for name, candidates in STANDARD.items():
        field = next((field for field in candidates if field in fields), None)
        # In the metric dialect, UV is a radiation in the hundreds and not the index.
        if field and not (field == "uv" and is_metric):
            known[field] = Field(name, candidates[field])
    table = METRIC_SENSORS if is_metric else AMBIENT_SENSORS if _is_ambient(fields) else SENSORS
    taken, unknown = set(), []
    # Sorted, so that the order of the fields decides nothing.
    for field in sorted(fields.keys() - known.keys()):
        if (meaning := table.get(field)) and meaning.name not in taken:
            known[field] = meaning
            taken.add(meaning.name)
        elif not NOT_MEASURED.fullmatch(field):
            unknown.append(field)
    return known, unknown


def _is_ambient(fields: Fields) -> bool:
    """Ambient and Ecowitt share an endpoint, but mean different things by `batt1` and `hourlyrainin`."""
    kind = fields.get("stationtype", [""])[-1].lower()
    return kind.startswith("amb") or not fields.keys().isdisjoint(("mac", "battout", "battin"))


def _number(texts: Sequence[str]) -> float | None:
    """The last that is not missing."""
    for text in reversed(texts):
        if text.strip("-.") and (number := float(text)) != MISSING:
            if not math.isfinite(number):
                raise ValueError
            return number
    return None


def _time(text: str, received_at: Millis) -> Millis | None:
    if text.lower() in ("now", ""):
        return None
    try:
        # Some firmware escapes the plus that stands for the space.
        moment = datetime.strptime(text.replace("+", " "), "%Y-%m-%d %H:%M:%S").replace(tzinfo=UTC)
    except ValueError:
        raise BadInputError("dateutc must be `now` or a time in UTC such as 2026-03-01 12:00:00") from None
    if fault := time_fault(to_millis(moment), received_at):
        raise BadInputError(fault.message)
    return to_millis(moment)
