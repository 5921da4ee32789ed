"""What the operator says about a file, where the file cannot say it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class CsvOptions:
    maps: Sequence[str] = ()
    """The `--map` flags, each in the form `NAME=COLUMN[:UNIT]`."""
    zone: str | None = None
    """The time zone from `--tz`. Without it, `location_zone` is used."""
    location_zone: str = "UTC"
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    station: str | None = None
    """The station whose rows are read, if the file holds several."""
