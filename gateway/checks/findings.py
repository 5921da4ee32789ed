"""A finding is one problem that the schema check reports.

It can be formatted as a line of text or as a GitHub Actions annotation. An allow file lists the findings that
have been accepted and must not fail the check.
"""

import os
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from core.errors import BadInputError
from gateway.files import read_text


class FindingKind(StrEnum):
    COMPOSITION = "composition"
    """The subgraphs do not compose, or a composed file is missing or stale."""
    BREAKING = "breaking"
    DANGEROUS = "dangerous"
    """A schema change that keeps queries valid but may surprise clients, such as a new enum value."""
    OPERATION = "operation"
    """A problem with a client's operation."""


_ALLOW_FILE_ENTRY = re.compile(rf"(?:^|: )((?:{'|'.join(FindingKind)}): .+)")
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
    message: str
    file: Path | None = None
    line: int | None = None

    @property
    def identity(self) -> str:
        """The text without the file and line, so that an allow file still matches when lines move."""
        return one_line(f"{self.kind}: {self.message}")

    def __str__(self) -> str:
        if self.file is None:
            return self.identity
        line = f":{self.line}" if self.line else ""
        return f"{one_line(display_path(self.file))}{line}: {self.identity}"

    def annotation(self, workspace: Path, *, fails: bool) -> str:
        file = display_path(self.file, workspace) if self.file else None
        properties = {
            "file": file,
            "line": self.line if file else None,
            "title": f"Schema check: {self.kind}",
        }
        formatted = ",".join(
            f"{name}={str(value).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items() if value
        )
        return f"::{'error' if fails else 'warning'} {formatted}::{self.message.translate(_MESSAGE_ESCAPES)}"


def one_line(text: str) -> str:
    return " ".join(text.split())


def display_path(path: Path, base: Path = Path()) -> str:
    """Returns the path relative to `base` if it is inside `base`, and otherwise unchanged."""
    relative = os.path.relpath(path, base)
    return str(path) if relative.startswith("..") else relative


def read_allow_file(path: Path) -> set[str]:
    """Returns the `identity` of each finding that an allow file lists."""
    allowed = set()
    for number, line in enumerate(map(one_line, read_text(path).splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        entry = _ALLOW_FILE_ENTRY.search(line)
        if entry is None:
            raise BadInputError(
                f"{path}:{number}: not a finding; paste a line that the check printed, or begin it with #"
            )
        allowed.add(entry[1])
    return allowed
