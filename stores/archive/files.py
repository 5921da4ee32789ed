"""Reads and writes the request archive: gzipped JSON Lines files in a folder or an S3 bucket.

The files hold records of API requests, from which the counts of what is trending can be rebuilt.
"""

import asyncio
import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from core.clock import Millis
from core.errors import BarographError, UnavailableError
from core.settings import Settings
from stores.archive import layout

if TYPE_CHECKING:
    from obstore.store import LocalStore, S3Store

# Few retries are needed: the archive job runs again anyway, and a command should report a failure quickly.
RETRIES = 2
TIMEOUT = timedelta(seconds=30)


class Archive:
    """The archive's file storage. Its methods raise UnavailableError if the disk or S3 cannot be used."""

    def __init__(self, settings: Settings) -> None:
        self._folder = (settings.archive_folder or settings.data / "archive").expanduser().absolute()
        self._on_disk = not settings.archive_s3_url
        self.address = settings.archive_s3_url or str(self._folder)
        with self._errors_as_unavailable():
            self._store = _folder_store(self._folder) if self._on_disk else _bucket_store(settings)

    async def put(self, file: str, lines: bytes) -> None:
        """Writes the file atomically, and returns once it is durable."""
        compressed = await asyncio.to_thread(gzip.compress, lines, compresslevel=6, mtime=0)
        with self._errors_as_unavailable():
            await self._store.put_async(file, compressed, use_multipart=False)
            if self._on_disk:
                await asyncio.to_thread(_fsync, self._folder, Path(file))

    async def lines(self, file: str) -> bytes:
        """Returns the file's decompressed content. Raises BarographError if it is missing, damaged or in a
        newer format.
        """
        if layout.version(file) != layout.VERSION:
            raise self.file_error(file, "is in a newer format; upgrade Barograph")
        with self._errors_as_unavailable():
            try:
                compressed = await (await self._store.get_async(file)).bytes_async()
            except FileNotFoundError:
                raise self.file_error(file, "is missing; restore it from a backup") from None
        try:
            # gzip accepts zero bytes as a valid file. No file is written empty, so an empty one is damaged.
            if lines := await asyncio.to_thread(gzip.decompress, bytes(compressed)):
                return lines
        except (gzip.BadGzipFile, EOFError, zlib.error):
            pass
        raise self.file_error(file, "is damaged; restore it from a backup")

    async def files_of(self, day: Millis) -> set[str]:
        return await self._files_in(layout.day_folder(day))

    async def expire(self, before: Millis) -> None:
        """Deletes the files of the days that ended by `before`."""
        with self._errors_as_unavailable():
            listing = await self._store.list_with_delimiter_async(layout.ROOT)
            for folder in filter(layout.is_day_folder, listing["common_prefixes"]):
                if folder < layout.day_folder(before) and (files := await self._files_in(folder)):
                    await self._store.delete_async(sorted(files))

    def file_error(self, file: str, problem: str) -> BarographError:
        return BarographError(f"{self.address.rstrip('/')}/{file} {problem}")

    async def _files_in(self, folder: str) -> set[str]:
        with self._errors_as_unavailable():
            entries = await self._store.list(folder).collect_async()
        return {entry["path"] for entry in entries if layout.version(entry["path"]) is not None}

    @contextmanager
    def _errors_as_unavailable(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError) as error:
            # obstore appends a long debug dump to its messages, which is cut off here.
            cause = " ".join(str(error).partition("Debug source")[0].split())
            raise UnavailableError(f"cannot use the archive in {self.address}: {cause}") from error


def _folder_store(folder: Path) -> "LocalStore":
    from obstore.store import LocalStore

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return LocalStore(folder, automatic_cleanup=True)


def _bucket_store(settings: Settings) -> "S3Store":
    from obstore.store import S3Store

    config: Any = {"region": settings.archive_s3_region}
    if endpoint := settings.archive_s3_endpoint:
        # Both names are set, or else AWS_ENDPOINT_URL_S3 in the environment would override the endpoint.
        config |= dict.fromkeys(("endpoint", "aws_endpoint_url_s3"), endpoint.rstrip("/"))
    # Without keys, the client asks the cloud's instance metadata service for the machine's IAM role. The
    # settings allow that only if `archive_s3_use_role` is on.
    if secret := settings.archive_s3_secret_key:
        config["access_key_id"] = settings.archive_s3_access_key
        config["secret_access_key"] = secret.get_secret_value()
    bucket, _, prefix = (settings.archive_s3_url or "").removeprefix("s3://").partition("/")
    return S3Store(
        bucket,
        prefix=prefix.rstrip("/") or None,
        config=config,
        client_options={"allow_http": (endpoint or "").startswith("http:"), "timeout": TIMEOUT},
        retry_config={"max_retries": RETRIES, "retry_timeout": TIMEOUT},
    )


def _fsync(folder: Path, file: Path) -> None:
    """Fsyncs the file and its parent folders, because the only other copy, in SQL, is deleted next."""
    for path in (file, *file.parents, Path("..")):
        descriptor = os.open(folder / path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
