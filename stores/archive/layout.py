"""Builds and parses the file paths of the request archive, which stores counts of API requests.

The paths sort by time and include the format's version. An example is
`requests/2026-03-01/12/07/5f0c9e7a.v1.jsonl.gz`, for 12:07 UTC.
"""

import re

from core.clock import Millis, to_datetime

VERSION = 1
ROOT = "requests"
_DAY_FOLDER = re.compile(rf"{ROOT}/\d{{4}}-\d\d-\d\d")
_FILE = re.compile(rf"{_DAY_FOLDER.pattern}/\d\d/\d\d/[0-9a-f]+\.v(\d+)\.jsonl\.gz")


def day_folder(timestamp: Millis) -> str:
    return f"{ROOT}/{to_datetime(timestamp):%Y-%m-%d}"


def is_day_folder(folder: str) -> bool:
    return bool(_DAY_FOLDER.fullmatch(folder))


def path(minute: Millis, name: str) -> str:
    return f"{day_folder(minute)}/{to_datetime(minute):%H/%M}/{name}.v{VERSION}.jsonl.gz"


def version(file: str) -> int | None:
    """Returns the format version in the file's name, or None if it is not an archive file."""
    return int(match[1]) if (match := _FILE.fullmatch(file)) else None
