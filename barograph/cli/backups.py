"""The commands `barograph backup` and `barograph restore`.

They work only in embedded mode, where the data is in SQLite in the data folder. A backup also holds the
secret keys and the archive (the files of recorded API requests).
"""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from barograph.cli.common import settings_and_logging
from core import clock
from core.errors import BadInputError

if TYPE_CHECKING:
    from core.settings import Settings

FileArgument = Annotated[Path, typer.Argument(metavar="FILE")]


def backup(file: FileArgument) -> None:
    """Back up the data folder to one file.

    The file holds the SQLite database, secret keys and request archive. A server may be running.
    """
    from barograph.admin.backups import write_backup

    settings = _embedded_settings("pg_dump")
    manifest = write_backup(settings, file, clock.now())
    print(f"Saved {settings.data} as of {clock.rfc3339(manifest.made_at)} to {file}.")
    if settings.kafka:
        _print_note("messages that are still waiting in Kafka are not in the backup")
    if settings.archive_s3_url or settings.archive_folder:
        _print_note(
            f"the archive in {settings.archive_s3_url or settings.archive_folder} is not in the backup"
        )


def restore(
    file: FileArgument,
    check: Annotated[bool, typer.Option("--check", help="Only verify the file.")] = False,
) -> None:
    """Restore a backup. No server may be running on the data folder. The old data is kept in a subfolder."""
    from barograph.admin.backups import check_backup, restore_backup

    if check:
        _clean_up_on_sigterm()
        print(f"{file} is a valid backup, as of {clock.rfc3339(check_backup(file).made_at)}.")
        return
    settings = _embedded_settings("pg_dump and pg_restore")
    manifest, old_data = restore_backup(file, settings.data, clock.now())
    print(f"Restored {settings.data} as of {clock.rfc3339(manifest.made_at)}.")
    if old_data:
        print(f"The previous data is in {old_data}; delete it once you have checked the restore.")
    if settings.kafka or settings.redis_url or settings.elasticsearch_url:
        _print_note("Kafka, Redis or Elasticsearch may hold newer data; start with a new BAROGRAPH_NAMESPACE")


def _embedded_settings(postgres_tools: str) -> "Settings":
    """Loads the settings, and installs the SIGTERM handler.

    If the data is in Postgres, it raises an error that recommends `postgres_tools`.
    """
    settings = settings_and_logging()
    if settings.database_url:
        raise BadInputError(
            f"BAROGRAPH_DATABASE_URL is set, so the data is in Postgres; "
            f"use {postgres_tools}, as in docs/guides/back-up-and-restore.md"
        )
    _clean_up_on_sigterm()
    return settings


def _clean_up_on_sigterm() -> None:
    """Turns SIGTERM into SystemExit, so that the temporary files of a backup, check or restore are deleted.

    They are large, and hold the secret keys.
    """
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _print_note(text: str) -> None:
    print(f"barograph: {text}", file=sys.stderr)
