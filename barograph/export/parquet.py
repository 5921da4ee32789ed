"""Writes exported readings as Parquet. It is imported only when needed, because it loads Arrow."""

from collections.abc import Iterable, Iterator, Sequence
from io import RawIOBase
from itertools import takewhile
from typing import Any, BinaryIO, cast

import numpy as np
from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema
from arro3.io import write_parquet as write_batches

from barograph.export.spool import Page
from core.weather.events import CONDITION, CONDITIONS

# This bounds memory, because the Parquet writer holds a whole row group at a time.
_VALUES_PER_ROW_GROUP = 1_000_000

_TIME, _TEXT, _NUMBER = DataType.timestamp("ms", tz="UTC"), DataType.string(), DataType.float64()


def write_parquet(file: BinaryIO, names: Sequence[str], pages: Iterable[Page]) -> None:
    """Writes the pages as Parquet, with a column for each measurement in `names`.

    A page is a station's id with some of its readings.
    """
    key_fields = [Field("time", _TIME, nullable=False), Field("station", _TEXT, nullable=False)]
    schema = Schema([*key_fields, *(Field(name, _TEXT if name == CONDITION else _NUMBER) for name in names)])
    output = _ErrorCatchingFile(file)
    batches = (RecordBatch.from_arrays(list(_arrays(page, names)), schema=schema) for page in pages)
    write_batches(
        RecordBatchReader.from_batches(schema, output.until_error(batches)),
        cast(BinaryIO, output),
        compression="zstd(3)",
        max_row_group_size=max(1000, _VALUES_PER_ROW_GROUP // (len(names) + 2)),
    )
    if output.error:
        raise output.error


class _ErrorCatchingFile(RawIOBase):
    """A file wrapper that saves the first exception, such as a full disk, for the caller to raise later.

    If an exception reached arro3, that library would turn it into a Rust panic.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.error: Exception | None = None

    def write(self, data: Any) -> int:
        try:
            self._file.write(data)
        except Exception as error:
            self.error = self.error or error
        return len(data)

    def until_error(self, batches: Iterator[RecordBatch]) -> Iterator[RecordBatch]:
        """Yields batches until an error has occurred, and also saves an error from producing a batch."""
        try:
            yield from takewhile(lambda _: self.error is None, batches)
        except Exception as error:
            self.error = self.error or error


def _arrays(page: Page, names: Sequence[str]) -> Iterator[Array]:
    """Yields the page's columns as Arrow arrays. The condition (such as rain) is converted from its code."""
    station, readings = page
    yield Array.from_numpy(np.ascontiguousarray(readings.times)).cast(_TIME)
    yield Array([station] * len(readings), _TEXT)
    values, absent = readings.as_mapping(), np.full(len(readings), np.nan)
    for name in names:
        column = values.get(name, absent)
        # NaN, which is not equal to itself, means that nothing was measured. It is written as null.
        if name == CONDITION:
            yield Array(
                [CONDITIONS[int(code)].value if code == code else None for code in column.tolist()], _TEXT
            )
        else:
            yield Array([value if value == value else None for value in column.tolist()], _NUMBER)
