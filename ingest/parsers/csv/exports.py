"""The CSV export formats that are recognized by their headers. All of them use UTC.

They come from the US National Data Buoy Center (NDBC), the Iowa Environmental Mesonet (IEM) and the German
Weather Service (DWD).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ingest.parsers.csv.headings import Heading, normalize_name

DEW_POINT = "dewPoint"


class ExportColumn(NamedTuple):
    """The measurement and unit of one column in an export format."""

    name: str
    """The name of the measurement that the column supplies."""
    unit: str
    missing: float | None = None
    """The number that marks a missing value."""
    since_routine_report: bool = False
    """The value accumulates from one routine hourly report of the airport to the next."""


@dataclass(frozen=True)
class ExportFormat:
    """An export format: its name, its time columns and its measurement columns."""

    name: str
    time: Sequence[Sequence[str]]
    """Each combination of columns in which the format has given the time, as normalized headings."""
    columns: Mapping[str, ExportColumn]
    """The columns by normalized heading. If two supply the same measurement, the earlier one is preferred."""


NDBC = ExportFormat(
    "NDBC standard meteorological data",
    [(year, "mm", "dd", "hh", *minute) for year in ("yyyy", "yy") for minute in (("mm",), ("mn",), ())],
    {
        "atmp": ExportColumn("temperature", "C", 999),
        "dewp": ExportColumn(DEW_POINT, "C", 999),
        "pres": ExportColumn("pressure", "hPa", 9999),
        "bar": ExportColumn("pressure", "hPa", 9999),
        "baro": ExportColumn("pressure", "hPa", 9999),
        "wspd": ExportColumn("windSpeed", "m/s", 99),
        "gst": ExportColumn("windGust", "m/s", 99),
        "wdir": ExportColumn("windDirection", "degrees", 999),
        "wd": ExportColumn("windDirection", "degrees", 999),
    },
)

IEM = ExportFormat(
    "IEM airport observations",
    [("valid",)],
    {
        "tmpc": ExportColumn("temperature", "C"),
        "tmpf": ExportColumn("temperature", "F"),
        "relh": ExportColumn("humidity", "%"),
        "dwpc": ExportColumn(DEW_POINT, "C"),
        "dwpf": ExportColumn(DEW_POINT, "F"),
        "mslp": ExportColumn("pressure", "hPa"),
        "alti": ExportColumn("pressure", "inHg"),
        "sknt": ExportColumn("windSpeed", "kt"),
        "sped": ExportColumn("windSpeed", "mph"),
        "gust": ExportColumn("windGust", "kt"),
        "gustmph": ExportColumn("windGust", "mph"),
        "drct": ExportColumn("windDirection", "degrees"),
        "p01m": ExportColumn("precipitation", "mm", since_routine_report=True),
        "p01i": ExportColumn("precipitation", "in", since_routine_report=True),
    },
)

DWD = ExportFormat(
    "DWD POI observations",
    [("surfaceobservations", "parameterdescription")],
    {
        normalize_name(name): export_column
        for name, export_column in {
            "dry_bulb_temperature_at_2_meter_above_ground": ExportColumn("temperature", "C"),
            "relative_humidity": ExportColumn("humidity", "%"),
            "dew_point_temperature_at_2_meter_above_ground": ExportColumn(DEW_POINT, "C"),
            "pressure_reduced_to_mean_sea_level": ExportColumn("pressure", "hPa"),
            "mean_wind_speed_during_last_10_min_at_10_meters_above_ground": ExportColumn("windSpeed", "km/h"),
            "maximum_wind_speed_last_hour": ExportColumn("windGust", "km/h"),
            "mean_wind_direction_during_last_10_min_at_10_meters_above_ground": ExportColumn(
                "windDirection", "degrees"
            ),
            "precipitation_amount_last_hour": ExportColumn("precipitation", "mm"),
        }.items()
    },
)

# Any file may use these column names, so on their own they do not identify an export format. A false match
# would apply that format's units and time zone to the file.
_COMMON_NAMES = frozenset({"gust", "mslp", "baro", "bar", "pres", "wd", "wdir", "wspd"})


def detect_export_format(headings: Sequence[Heading]) -> tuple[ExportFormat, list[Heading]] | None:
    """Returns the export format that the headings match and its time columns, or None.

    A heading's `key` is its normalized text, such as `windspeed`.
    """
    keys = {heading.key for heading in headings}
    for export in (NDBC, IEM, DWD):
        known = keys & export.columns.keys()
        # An IEM file that has only common names is still recognizable by its `station` column.
        if known - _COMMON_NAMES or (export is IEM and known and "station" in keys):
            for names in export.time:
                if time := _find_headings(headings, names):
                    return export, time
    return None


def _find_headings(headings: Sequence[Heading], names: Sequence[str]) -> list[Heading] | None:
    """Finds a heading for each name, or returns None.

    Each heading is used only once, because NDBC's month (`MM`) and minute (`mm`) differ only in case.
    """
    unused = sorted(headings, key=lambda heading: heading.text != "MM")
    matched = []
    for name in names:
        heading = next((heading for heading in unused if heading.key == name), None)
        if heading is None:
            return None
        unused.remove(heading)
        matched.append(heading)
    return matched
