"""The output file of an export: the CSV writer, the choice of format, and atomic replacement of the file."""

import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from barograph.export.spool import Page
from core.clock import rfc3339
from core.errors import BadInputError
from core.weather.columns import Floats
from core.weather.events import CONDITION, CONDITIONS

Writer = Callable[[BinaryIO, Sequence[str], Iterable[Page]], None]


def writer_for(path: Path) -> Writer:
    """Chooses the output format by the file's extension."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return write_csv
    if suffix == ".parquet":
        # Imported here because only this format needs the large Arrow libraries.
        from barograph.export.parquet import write_parquet

        return write_parquet
    raise BadInputError(f"the file's name must end in .csv or .parquet, but it is {str(path)!r:.200}")


def write_csv(file: BinaryIO, names: Sequence[str], pages: Iterable[Page]) -> None:
    """Writes the pages as CSV, with a column for each measurement in `names`.

    A page is a station's id and some of its readings, stored by column. No cell is quoted, because no station
    id, column name or value can contain a comma or a quote.
    """
    file.write(",".join(["time", "station", *names]).encode() + b"\n")
    for station, readings in pages:
        values, empty = readings.as_mapping(), [""] * len(readings)
        columns = [_format_column(name, values[name]) if name in values else empty for name in names]
        rows = zip(map(rfc3339, readings.times.tolist()), [station] * len(readings), *columns, strict=True)
        file.write("\n".join(map(",".join, rows)).encode() + b"\n")


def _format_column(name: str, values: Floats) -> list[str]:
    # Instruments repeat their values, so each distinct one is formatted once.
    distinct, positions = np.unique(values, return_inverse=True)
    texts = [_format_cell(name, value) for value in distinct.tolist()]
    return [texts[position] for position in positions.tolist()]


def _format_cell(name: str, value: float) -> str:
    if value != value:  # NaN means that nothing was measured.
        return ""
    # A condition (such as rain) is stored as an index into `CONDITIONS`. For numbers, `repr` gives the fewest
    # digits that parse back to the same value.
    return CONDITIONS[int(value)] if name == CONDITION else repr(value).removesuffix(".0")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yields a temporary file that replaces `path` only if the block succeeds.

    An existing file's permissions are kept.
    """
    real_path = Path(os.path.realpath(path))
    if real_path.exists() and not real_path.is_file():
        raise BadInputError(f"cannot write {path}: it is a folder, a pipe or a device")
    if real_path.exists() and not os.access(real_path, os.W_OK):
        raise BadInputError(f"cannot write {path}: it is read-only")
    staged = real_path.with_name(f".barograph-export-{secrets.token_hex(4)}")
    with _report_errors_as(path):
        file = staged.open("xb")
    try:
        with _report_errors_as(path), file:
            if real_path.exists():
                staged.chmod(real_path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
            staged.replace(real_path)
    finally:
        staged.unlink(missing_ok=True)


@contextmanager
def _report_errors_as(path: Path) -> Iterator[None]:
    """Reports an OSError under the name of the user's file rather than the temporary one."""
    try:
        yield
    except OSError as error:
        reason = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise BadInputError(f"cannot write {path}: {reason}") from error
