"""Holds one source's readings as NumPy columns, and compresses them.

A source is a station or a provider. The compressed form is used in `ReadingBatch` events and in chunks, the
SQL rows that store older readings.
"""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from core.clock import Millis
from core.weather.events import ALTIMETER, CONDITION, CONDITION_CODES, STANDARD_FIELDS, Measurements, Reading

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Row = Sequence[Any]

# The version of the packed format. Packed data begins with it, so that the format can change later.
_FORMAT = 1
_SCALES = 10.0 ** np.arange(7).reshape(-1, 1, 1)
"""The factors that turn values with 0 to 6 decimals into integers."""
_RAW_BITS = -1
"""Stored instead of a number of decimals for a column that is packed as the raw bits of its floats."""
# Values are clipped to this before scaling, so that the scaled value is still an exact integer in a float.
_MAX_UNSCALED = 2.0**52 / 10**6
MAX_UNPACKED_BYTES = 16 * 2**20

FIELD_NAMES = (*STANDARD_FIELDS, CONDITION)
_ROW_NAMES = (*FIELD_NAMES, ALTIMETER)
# The packed data, once decompressed: the format version, number of readings, column names, decimals per
# column, bitmap of missing values, first value of each column, bitmap of non-zero byte planes, and those
# planes. A byte plane holds the nth byte of each difference between consecutive values in one column.
_PACKED_DECODER = msgspec.msgpack.Decoder(
    tuple[int, int, tuple[str, ...], list[int], bytes, bytes, bytes, bytes]
)


class _Codecs(threading.local):
    """One zstd compressor and decompressor per thread.

    They are reused because creating them takes longer than compressing a chunk, and they are not thread-safe.
    """

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor().compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def row_of(reading: Reading) -> Row:
    """Returns a reading's values as a tuple: the standard fields, condition code, altimeter and `sensors`.

    The altimeter setting is the pressure as airports report it, and `sensors` holds any other measurements by
    name. The `recent_readings` table stores readings in this form.
    """
    # The last two fields of `reading.values` are `condition` and `sensors`.
    values = msgspec.structs.astuple(reading.values)
    return *values[:-2], CONDITION_CODES.get(values[-2]), reading.altimeter, values[-1]


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """Readings in columnar form. A reading has the same index in every column, and NaN means not measured."""

    stamps: Integers
    """Three arrays: the readings' times, the times they were received, and their versions. A version is a
    reading's sequence number among those of its source and location.
    """
    names: tuple[str, ...]
    """The measurement names, sorted."""
    values: Floats
    """One array of values for each entry of `names`."""

    def __len__(self) -> int:
        return int(self.stamps.shape[1])

    @property
    def times(self) -> Integers:
        return self.stamps[0]  # type: ignore[no-any-return]

    @property
    def received_at(self) -> Integers:
        return self.stamps[1]  # type: ignore[no-any-return]

    @property
    def versions(self) -> Integers:
        return self.stamps[2]  # type: ignore[no-any-return]

    def get(self, name: str) -> Floats | None:
        return self.values[self.names.index(name)] if name in self.names else None

    @classmethod
    def from_readings(cls, readings: Sequence[Reading]) -> Self:
        """Builds columns with the readings in the order given."""
        stamps = [(reading.time, reading.received_at, reading.version) for reading in readings]
        return cls.from_rows(stamps, [row_of(reading) for reading in readings])

    @classmethod
    def from_rows(cls, stamps: Sequence[Sequence[int]], full_rows: Sequence[Row]) -> Self:
        """Builds columns from each reading's (time, received_at, version) and its `row_of` tuple."""
        rows, sensors = [row[:-1] for row in full_rows], {}
        for position, row in enumerate(full_rows):
            for name, value in row[-1].items() if row[-1] else ():
                if name not in sensors:
                    sensors[name] = np.full(len(full_rows), np.nan)
                sensors[name][position] = value
        matrix = np.array(rows, np.float64).reshape(-1, len(_ROW_NAMES)).T
        missing: Any = np.isnan(matrix).all(axis=1).tolist()
        columns = {name: matrix[index] for index, name in enumerate(_ROW_NAMES) if not missing[index]}
        return cls.from_mapping(np.array(stamps, np.int64).reshape(-1, 3).T, columns | sensors)

    @classmethod
    def from_mapping(cls, stamps: Integers, columns: Mapping[str, Floats]) -> Self:
        names = tuple(sorted(columns))
        values = np.array([columns[name] for name in names], np.float64)
        return cls(stamps, names, values.reshape(len(names), stamps.shape[1]))

    def measured_names(self) -> set[str]:
        return {name for name, column in self.as_mapping().items() if not np.isnan(column).all()}

    def has_standard_fields(self) -> NDArray[np.bool_]:
        """Returns a mask of the readings that have a standard field or a condition, not only `sensors`."""
        return ~np.isnan(self.only(FIELD_NAMES).values).all(axis=0)  # type: ignore[return-value]

    def as_mapping(self) -> dict[str, Floats]:
        return dict(zip(self.names, self.values, strict=True))

    def rows(self) -> Iterator[dict[str, float]]:
        """Yields each reading's measured values by name."""
        for row in self.values.T.tolist():
            # Only NaN is unequal to itself.
            yield {name: value for name, value in zip(self.names, row, strict=True) if value == value}

    def readings(self, source: str, location: str) -> list[Reading]:
        """Converts the columns to one `Reading` for each index."""
        readings = []
        for (time, received_at, version), row in zip(self.stamps.T.tolist(), self.rows(), strict=True):
            altimeter = row.pop(ALTIMETER, None)
            values = Measurements.from_names(row)
            # The reading's id is empty, because columns do not store idempotency keys.
            readings.append(Reading("", source, location, time, received_at, values, version, altimeter))
        return readings

    def take(self, positions: slice | NDArray[Any]) -> Self:
        """Selects readings by a slice, a mask or an array of indexes."""
        return type(self)(self.stamps[:, positions], self.names, self.values[:, positions])

    def only(self, names: Collection[str]) -> Self:
        """Selects the columns with these names."""
        kept = [index for index, name in enumerate(self.names) if name in names]
        return type(self)(self.stamps, tuple(self.names[index] for index in kept), self.values[kept])

    def between(self, start: Millis, stop: Millis) -> Self:
        """Selects the readings with `start <= time < stop`. The readings must be sorted by time."""
        return self.take(slice(*self.times.searchsorted((start, stop)).tolist()))

    def in_order(self) -> Self:
        """Sorts the readings by time, and those with the same time by arrival."""
        if self.has_rising_times():
            return self
        return self.take(np.lexsort((self.versions, self.received_at, self.times)))

    def has_rising_times(self) -> bool:
        return bool((self.times[1:] > self.times[:-1]).all())

    def merged(self) -> Self:
        """Merges readings that have the same time. For each measurement, the value received last wins.

        The readings must be sorted.
        """
        if self.has_rising_times():
            return self
        firsts, latest = self._latest_of_each_time()
        values = np.take_along_axis(self.values, np.maximum(latest, firsts), axis=1)
        return type(self)(self.stamps[:, np.append(firsts[1:], len(self)) - 1], self.names, values)

    def superseded(self) -> NDArray[np.bool_]:
        """Returns a mask of the readings of which `merged` would keep no value. They must be sorted."""
        superseded = np.ones(len(self), np.bool_)
        latest = self._latest_of_each_time()[1]
        superseded[latest[latest >= 0]] = False
        return superseded

    def _latest_of_each_time(self) -> tuple[Integers, Integers]:
        """Returns two arrays of reading indexes, with one entry for each distinct time.

        The first has the first reading at that time. The second has, for each measurement, the last reading
        at that time that has a value for it, or -1 if none has.
        """
        firsts = np.flatnonzero(np.append(True, self.times[1:] != self.times[:-1]))
        positions = np.where(np.isnan(self.values), -1, np.arange(len(self)))
        return firsts, np.maximum.reduceat(positions, firsts, axis=1)


NO_READINGS = Columns.from_readings([])


def concatenate(parts: Sequence[Columns]) -> Columns:
    parts = [part for part in parts if len(part)]
    if len(parts) <= 1:
        return parts[0] if parts else NO_READINGS
    stamps = np.concatenate([part.stamps for part in parts], axis=1)
    if all(part.names == parts[0].names for part in parts):
        return Columns(stamps, parts[0].names, np.concatenate([part.values for part in parts], axis=1))
    index_by_name = {
        name: index for index, name in enumerate(sorted({name for part in parts for name in part.names}))
    }
    values = np.full((len(index_by_name), stamps.shape[1]), np.nan)
    start = 0
    for part in parts:
        values[[index_by_name[name] for name in part.names], start : start + len(part)] = part.values
        start += len(part)
    return Columns(stamps, tuple(index_by_name), values)


def pack(columns: Columns) -> bytes:
    """Compresses the columns, which must not be empty. It is lossless, except that -0.0 becomes 0.0.

    Each column is scaled to integers and delta-encoded. The deltas are then byte-shuffled: all first bytes
    are stored together, then all second bytes, and so on. Similar bytes compress better, and most of these
    byte planes are all zero.
    """
    names, values, missing = columns.names, columns.values, np.isnan(columns.values)
    gaps = b""
    if missing.any():
        measured: Any = ~missing.all(axis=1)
        names = tuple(name for name, kept in zip(names, measured.tolist(), strict=True) if kept)
        values, missing = values[measured], missing[measured]
        # A missing value is replaced by the value before it, so that its delta is zero.
        before = np.maximum.accumulate(np.where(missing, 0, np.arange(len(columns))), axis=1)
        values = np.nan_to_num(np.take_along_axis(values, before, axis=1))
        gaps = np.packbits(missing).tobytes() if missing.any() else b""
    # Adding 0.0 turns -0.0 into 0.0.
    decimals, integers = _scale_to_integers(values + 0.0)
    matrix = np.concatenate([columns.stamps, integers])
    deltas = matrix[:, 1:] - matrix[:, :-1]
    # Zigzag encoding: 0, -1, 1, -2 become 0, 1, 2, 3.
    unsigned = np.ascontiguousarray((deltas << 1) ^ (deltas >> 63), "<i8")
    planes = unsigned.view(np.uint8).reshape(len(matrix), -1, 8).transpose(0, 2, 1)
    used = np.bitwise_or.reduce(unsigned, axis=1).astype("<i8").view(np.uint8).reshape(-1, 8) != 0
    firsts = matrix[:, 0].astype("<i8").tobytes()
    parts = (gaps, firsts, np.packbits(used).tobytes(), planes[used].tobytes())
    return _codecs.compress(msgspec.msgpack.encode((_FORMAT, len(columns), names, decimals, *parts)))


def unpack(packed: bytes) -> Columns:
    """Reverses `pack`. Raises ValueError if the data is damaged or in an unknown format."""
    try:
        if zstandard.frame_content_size(packed) > MAX_UNPACKED_BYTES:
            raise ValueError("they exceed the size limit once decompressed")
        format_version, count, names, decimals, gaps, firsts, used, planes = _PACKED_DECODER.decode(
            _codecs.decompress(packed)
        )
    except (zstandard.ZstdError, msgspec.DecodeError, ValueError) as error:
        raise ValueError(f"the packed readings are damaged: {error}") from error
    # The three arrays of `stamps` come before the measurements.
    column_count = 3 + len(names)
    if format_version != _FORMAT or not 0 < 8 * count * column_count <= MAX_UNPACKED_BYTES:
        raise ValueError(f"the packed readings are damaged, or in a newer format ({format_version})")
    octets = np.zeros((column_count, count, 8), np.uint8)
    is_used = _unpack_bitmap(used, column_count, 8)
    stored = np.frombuffer(planes, np.uint8).reshape(np.count_nonzero(is_used), count - 1)
    octets[:, 1:].transpose(0, 2, 1)[is_used] = stored
    unsigned = octets.view("<u8").reshape(column_count, count)
    deltas = (unsigned >> 1).view(np.int64) ^ -(unsigned & 1).view(np.int64)
    deltas[:, 0] = np.frombuffer(firsts, "<i8")
    matrix = deltas.cumsum(axis=1)
    values = matrix[3:] / np.array([10.0**decimal_count for decimal_count in decimals]).reshape(-1, 1)
    for index, decimal_count in enumerate(decimals):
        if decimal_count == _RAW_BITS:
            values[index] = matrix[3 + index].view(np.float64)
    if gaps:
        values[_unpack_bitmap(gaps, len(names), count)] = np.nan
    return Columns(matrix[:3], names, values)


def _unpack_bitmap(packed: bytes, height: int, width: int) -> NDArray[np.bool_]:
    bits = np.unpackbits(np.frombuffer(packed, np.uint8), count=height * width)
    return bits.reshape(height, width).view(np.bool_)


def _scale_to_integers(values: Floats) -> tuple[list[int], Integers]:
    """Scales each column to integers with the fewest decimals that keep it exact.

    Returns each column's number of decimals, and the integers.
    """
    scaled = np.rint(np.minimum(np.maximum(values, -_MAX_UNSCALED), _MAX_UNSCALED) * _SCALES)
    exact: Any = (scaled / _SCALES == values).all(axis=2)
    fewest = exact.argmax(axis=0)
    integers, decimals = scaled[fewest, np.arange(len(values))].astype(np.int64), fewest.tolist()
    for index, is_exact in enumerate(exact.any(axis=0).tolist()):
        if not is_exact:
            integers[index], decimals[index] = np.ascontiguousarray(values[index]).view(np.int64), _RAW_BITS
    return decimals, integers
