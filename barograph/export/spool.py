"""A temporary file that holds the readings of an export, in the packed format that the database uses.

The header of an exported file lists every column, and the columns are known only after all readings have been
read. Reading the database twice would not work, because a new sensor may report between the two passes.
"""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from core.weather.columns import Columns, pack, unpack
from core.weather.events import ALTIMETER, CONDITION
from core.weather.measurements import MEASUREMENT_KINDS

# Small pages limit the memory that a file with many columns needs.
_PAGE_ROWS = 2000


class Page(NamedTuple):
    """Consecutive readings of one station."""

    station: str
    readings: Columns


class Spool:
    """Stores pages of readings in `file`, and remembers which measurements they contain."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        # The station and the size in bytes of each page in the file.
        self._page_sizes: list[tuple[str, int]] = []
        self._names: set[str] = set()
        self.rows = 0

    def add(self, station: str, readings: Columns) -> None:
        # `values` is indexed by measurement and then by reading, and NaN means not measured.
        is_measured = ~np.isnan(readings.values).all(axis=1)
        self._names.update(np.compress(is_measured, readings.names).tolist())
        self.rows += len(readings)
        for start in range(0, len(readings), _PAGE_ROWS):
            packed = pack(readings.take(slice(start, start + _PAGE_ROWS)))
            self._page_sizes.append((station, self._file.write(packed)))

    def names(self) -> list[str]:
        """The names of the measurements that have any value, in the order of the exported columns.

        A name is `KIND` or `KIND.CHANNEL`, such as `soilMoisture.2`. The kinds are in the order of
        `MEASUREMENT_KINDS`, and the weather condition comes last. The internal `altimeter` column is left
        out.
        """
        kinds = [*MEASUREMENT_KINDS, CONDITION]

        def sort_key(name: str) -> tuple[int, int, str]:
            kind, _, channel = name.partition(".")
            # Within a kind, the name without a channel comes first, then numeric channels, then named ones.
            # The key's second item is therefore 0 for no channel, the number of digits for a numeric one (so
            # that 2 comes before 10), and 100 for a named one.
            return kinds.index(kind), len(channel) if channel.isdigit() else 100 * bool(channel), channel

        return sorted(self._names - {ALTIMETER}, key=sort_key)

    def pages(self) -> Iterator[Page]:
        self._file.seek(0)
        for station, size in self._page_sizes:
            yield Page(station, unpack(self._file.read(size)))
