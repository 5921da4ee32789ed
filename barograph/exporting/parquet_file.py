"""Writes readings as Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from io import RawIOBase
from itertools import takewhile
from typing import Any, BinaryIO, cast

import numpy as np
from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema
from arro3.io import write_parquet as write_batches

from barograph.exporting.spool import Page
from core.weather.events import CONDITION, CONDITIONS

# The writer holds one row group in memory.
_VALUES_IN_A_GROUP = 1_000_000

_TIME, _TEXT, _NUMBER = DataType.timestamp("ms", tz="UTC"), DataType.string(), DataType.float64()


def write_parquet(file: BinaryIO, names: Sequence[str], pages: Iterable[Page]) -> None:
    keys = [Field("time", _TIME, nullable=False), Field("station", _TEXT, nullable=False)]
    schema = Schema([*keys, *(Field(name, _TEXT if name == CONDITION else _NUMBER) for name in names)])
    guard = _Guard(file)
    batches = (RecordBatch.from_arrays(list(_arrays(page, names)), schema=schema) for page in pages)
    write_batches(
        RecordBatchReader.from_batches(schema, guard.watch(batches)),
        cast(BinaryIO, guard),
        compression="zstd(3)",
        max_row_group_size=max(1000, _VALUES_IN_A_GROUP // (len(names) + 2)),
    )
    if guard.error:
        raise guard.error


class _Guard(RawIOBase):
    """Keeps exceptions, such as that of a full disk, from arro3, which would turn them into a Rust panic."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.error: Exception | None = None

    def write(self, data: Any) -> int:
        try:
            self._file.write(data)
        except Exception as error:
            self.error = self.error or error
        return len(data)

    def watch(self, batches: Iterator[RecordBatch]) -> Iterator[RecordBatch]:
        try:
            yield from takewhile(lambda _: self.error is None, batches)
        except Exception as error:
            self.error = self.error or error


def _arrays(page: Page, names: Sequence[str]) -> Iterator[Array]:
    station, readings = page
    yield Array.from_numpy(np.ascontiguousarray(readings.times)).cast(_TIME)
    yield Array([station] * len(readings), _TEXT)
    values, absent = readings.as_mapping(), np.full(len(readings), np.nan)
    for name in names:
        column = values.get(name, absent)
        if name == CONDITION:
            yield Array(
                [CONDITIONS[int(code)].value if code == code else None for code in column.tolist()], _TEXT
            )
        else:
            yield Array([value if value == value else None for value in column.tolist()], _NUMBER)
