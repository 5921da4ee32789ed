"""The file to write: its format, and how it comes to appear whole or not at all."""

import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from barograph.exporting.csv_file import write_csv
from barograph.exporting.spool import Page
from core.errors import BadInputError

Writer = Callable[[BinaryIO, Sequence[str], Iterable[Page]], None]


def writer_for(path: Path) -> Writer:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return write_csv
    if suffix == ".parquet":
        # Only this format needs Arrow's libraries, which are large.
        from barograph.exporting.parquet_file import write_parquet

        return write_parquet
    raise BadInputError(f"the file's name must end in .csv or .parquet, unlike {str(path)!r:.200}")


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """An older file of that name is replaced only if the block succeeds, and its permissions are kept."""
    real = Path(os.path.realpath(path))
    if real.exists() and not real.is_file():
        raise BadInputError(f"cannot write {path}: it is a folder, a pipe or a device")
    if real.exists() and not os.access(real, os.W_OK):
        raise BadInputError(f"cannot write {path}: it is read-only")
    staged = real.with_name(f".barograph-export-{secrets.token_hex(4)}")
    with blaming(path):
        file = staged.open("xb")
    try:
        with blaming(path), file:
            if real.exists():
                staged.chmod(real.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
            staged.replace(real)
    finally:
        staged.unlink(missing_ok=True)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Names the user's file in an error, rather than a temporary one."""
    try:
        yield
    except OSError as error:
        reason = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise BadInputError(f"cannot write {path}: {reason}") from error
