"""Opens the file to import, plain or gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, cast

from core.errors import BadInputError


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Opens the file to import, and decompresses it if its name ends in `.gz`."""
    if not path.is_file():
        raise BadInputError(
            f"{path} is a pipe or a device; save it first, since a file is read more than once"
        )
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(BinaryIO, file)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise BadInputError(
            f"{path} is not a whole gzip file; download it again, or drop the .gz if it is unpacked"
        ) from error


class _NonClosingTextWrapper(TextIOWrapper):
    def close(self) -> None:
        """Leaves the file open, because the progress bar still needs it after the parser has finished."""


def as_text(file: BinaryIO, encoding: str | None, errors: str = "strict") -> TextIOWrapper:
    try:
        return _NonClosingTextWrapper(file, encoding or "utf-8-sig", errors, newline="")
    except LookupError:
        raise BadInputError(f"--encoding {encoding} is unknown; try utf-8, utf-16 or cp1252") from None
