"""Reports composition errors, and missing or outdated composed files, as schema check findings."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gateway.checks.findings import Finding, FindingKind
from gateway.composition.composer import CompositionError
from gateway.composition.config import SubgraphSource
from gateway.files import read_text

_SUBGRAPH_ERROR = re.compile(r"\[(?P<subgraph>.+?)\] (?:line (?P<line>\d+): )?(?P<text>.*)", re.DOTALL)


def error_findings(error: CompositionError, sources: Mapping[str, SubgraphSource]) -> Iterator[Finding]:
    """Yields a finding for each error, located in the subgraph's file if the message names a subgraph."""
    for message in error.errors:
        match = _SUBGRAPH_ERROR.match(message)
        if match and match["subgraph"] in sources and (file := sources[match["subgraph"]].file):
            line = int(match["line"] or 0) or None
            yield Finding(FindingKind.COMPOSITION, f"[{match['subgraph']}] {match['text']}", file, line)
        else:
            yield Finding(FindingKind.COMPOSITION, message)


def stale_file_findings(expected: Mapping[Path, str], command: str) -> Iterator[Finding]:
    """Yields a finding for each file that is missing or differs from its expected text.

    `command` is the one that regenerates the files.
    """
    for path, text in expected.items():
        if not path.exists():
            yield Finding(FindingKind.COMPOSITION, f"{path.name} is missing; run `{command}`.", path)
        elif read_text(path) != text:
            yield Finding(FindingKind.COMPOSITION, f"{path.name} is stale; run `{command}`.", path)
