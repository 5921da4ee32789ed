"""Holds the readings to export in a temporary file, packed as the store packs them.

A file's first line needs every column, and those are known only once all the readings have been read.
Reading the store twice would not do, because a new sensor may report in between.
"""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from core.weather.columns import Columns, pack, unpack
from core.weather.events import ALTIMETER, CONDITION
from core.weather.measurements import KINDS

# Small pages bound the memory for a file with many columns.
_PAGE_ROWS = 2000


class Page(NamedTuple):
    station: str
    readings: Columns


class Spool:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._sizes: list[tuple[str, int]] = []
        self._names: set[str] = set()
        self.rows = 0

    def add(self, station: str, readings: Columns) -> None:
        is_measured = ~np.isnan(readings.values).all(axis=1)
        self._names.update(np.compress(is_measured, readings.names).tolist())
        self.rows += len(readings)
        for start in range(0, len(readings), _PAGE_ROWS):
            packed = pack(readings.take(slice(start, start + _PAGE_ROWS)))
            self._sizes.append((station, self._file.write(packed)))

    def names(self) -> list[str]:
        """In the order of the registry, with the condition last."""
        kinds = [*KINDS, CONDITION]

        def position(name: str) -> tuple[int, int, str]:
            kind, _, channel = name.partition(".")
            # Channel 2 comes before channel 10.
            return kinds.index(kind), len(channel) if channel.isdigit() else 100 * bool(channel), channel

        return sorted(self._names - {ALTIMETER}, key=position)

    def pages(self) -> Iterator[Page]:
        self._file.seek(0)
        for station, size in self._sizes:
            yield Page(station, unpack(self._file.read(size)))
