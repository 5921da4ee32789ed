"""Reads a text as the `import` command would read a file."""

import io
from collections import namedtuple
from datetime import datetime

import msgspec

from core.clock import rfc3339, to_millis
from ingest.readers.csv import CsvOptions, read_csv

NOW = to_millis(datetime.fromisoformat("2026-12-01T00:00:00Z"))

Row = namedtuple("Row", "line time values faults")


def table(text, **options):
    return read_csv(io.StringIO(text, newline=""), CsvOptions(**options), NOW)


def rows(text, **options):
    """Every row of data, in the order of the file. One that is skipped has no time or values."""
    found, faults = {}, {}
    for lines, columns, bad_rows in table(text, **options).blocks:
        found |= dict(zip(lines.tolist(), columns.readings("", ""), strict=True))
        faults |= {row.line: row.faults for row in bad_rows}
    return [
        Row(
            line,
            *((found[line].time, found[line].values) if line in found else (None, None)),
            faults.get(line, []),
        )
        for line in sorted(found.keys() | faults.keys())
    ]


def readings(text, **options):
    """Each row's time and measured fields, from a file that must have no fault."""
    read = rows(text, **options)
    assert [row for row in read if row.faults] == []
    return [(rfc3339(row.time), msgspec.to_builtins(row.values)) for row in read]


def times(text, **options):
    return [time for time, _ in readings(text, **options)]


def series(text, field, **options):
    return [values.get(field) for _, values in readings(text, **options)]
