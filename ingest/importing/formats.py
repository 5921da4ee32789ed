"""The formats that `import` knows, and the flags that go with each."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

from core.errors import BadInputError
from ingest.importing import airport_reports, forecast_replies, official_warnings, station_archive
from ingest.importing.contents import Contents, Flags, Request
from ingest.readers.met_norway import read_met_norway
from ingest.readers.open_meteo import read_open_meteo


class Format(NamedTuple):
    read: Callable[[Request], Awaitable[Contents]]
    needs: tuple[str, ...] = ()
    """The flags that must be given with this format."""
    takes: tuple[str, ...] = ()
    noun: str = "reading"
    """What the file is expected to contain, for use in messages."""


FORMATS = {
    "csv": Format(station_archive.read, ("station",), ("tz", "map", "date_order", "decimal", "encoding")),
    "metar": Format(airport_reports.read, takes=("month", "encoding")),
    "open-meteo": Format(partial(forecast_replies.read, read_open_meteo), ("location",), noun="forecast"),
    "met-norway": Format(partial(forecast_replies.read, read_met_norway), ("location",), noun="forecast"),
    "nws": Format(official_warnings.nws, noun="warning"),
    "cap": Format(official_warnings.cap, noun="warning"),
}


def choose_format(name: str, flags: Flags) -> Format:
    """Returns the named format, after checking that the given flags are valid for it."""
    file_format = FORMATS.get(name.lower())
    if file_format is None:
        raise BadInputError(f"there is no --format {name!r:.40}; use one of {', '.join(FORMATS)}")
    given_flags = [flag for flag, value in asdict(flags).items() if value is not None]
    allowed = file_format.needs + file_format.takes
    if unexpected := [flag for flag in given_flags if flag not in allowed]:
        hint = f", which takes {_format_flags(*allowed)}" if allowed else ""
        raise BadInputError(f"{_format_flags(*unexpected)} cannot go with --format {name}{hint}")
    if missing := [flag for flag in file_format.needs if flag not in given_flags]:
        raise BadInputError(f"--format {name} needs {_format_flags(*missing)}")
    return file_format


def _format_flags(*flags: str) -> str:
    return ", ".join(f"--{flag.replace('_', '-')}" for flag in flags)
