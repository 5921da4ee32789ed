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
    """Chooses the output format by the file's extension."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return write_csv
    if suffix == ".parquet":
        # Imported here because only this format needs the large Arrow libraries.
        from barograph.exporting.parquet_file import write_parquet

        return write_parquet
    raise BadInputError(f"the file's name must end in .csv or .parquet, but it is {str(path)!r:.200}")


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """Yields a temporary file that replaces `path` only if the block succeeds.

    An existing file's permissions are kept.
    """
    real_path = Path(os.path.realpath(path))
    if real_path.exists() and not real_path.is_file():
        raise BadInputError(f"cannot write {path}: it is a folder, a pipe or a device")
    if real_path.exists() and not os.access(real_path, os.W_OK):
        raise BadInputError(f"cannot write {path}: it is read-only")
    staged = real_path.with_name(f".barograph-export-{secrets.token_hex(4)}")
    with _errors_naming(path):
        file = staged.open("xb")
    try:
        with _errors_naming(path), file:
            if real_path.exists():
                staged.chmod(real_path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
            staged.replace(real_path)
    finally:
        staged.unlink(missing_ok=True)


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """Reports an OSError under the name of the user's file rather than the temporary one."""
    try:
        yield
    except OSError as error:
        reason = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise BadInputError(f"cannot write {path}: {reason}") from error
