"""Helpers that parse CSV text as `barograph import` would parse a file."""

import io
from collections import namedtuple
from datetime import datetime

import msgspec

from core.clock import rfc3339, to_millis
from ingest.parsers.csv import CsvOptions, read_csv

NOW = to_millis(datetime.fromisoformat("2026-12-01T00:00:00Z"))

Row = namedtuple("Row", "line time values errors")


def table(text, **options):
    return read_csv(io.StringIO(text, newline=""), CsvOptions(**options), NOW)


def rows(text, **options):
    """Returns every data row in file order. A skipped row has None for its time and values."""
    by_line, errors = {}, {}
    for lines, columns, bad_rows in table(text, **options).blocks:
        by_line |= dict(zip(lines.tolist(), columns.readings("", ""), strict=True))
        errors |= {row.line: row.errors for row in bad_rows}
    return [
        Row(
            line,
            *((by_line[line].time, by_line[line].values) if line in by_line else (None, None)),
            errors.get(line, []),
        )
        for line in sorted(by_line.keys() | errors.keys())
    ]


def readings(text, **options):
    """Returns each row's time and measured fields, and asserts that no row has an error."""
    parsed = rows(text, **options)
    assert [row for row in parsed if row.errors] == []
    return [(rfc3339(row.time), msgspec.to_builtins(row.values)) for row in parsed]


def times(text, **options):
    return [time for time, _ in readings(text, **options)]


def series(text, field, **options):
    return [values.get(field) for _, values in readings(text, **options)]
