"""Reports composition errors, and composed files that are missing or out of date, as schema
check findings.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gateway.checks.findings import Finding, Kind
from gateway.composition import CompositionError
from gateway.files import read_text
from gateway.supergraph_config import SubgraphSource

_SUBGRAPH_ERROR = re.compile(r"\[(.+?)\] (?:line (\d+): )?(.*)", re.DOTALL)


def failures(error: CompositionError, sources: Mapping[str, SubgraphSource]) -> Iterator[Finding]:
    """Yields a finding for each error, located in the subgraph's file if the message names a subgraph."""
    for message in error.errors:
        match = _SUBGRAPH_ERROR.match(message)
        if match and match[1] in sources and (file := sources[match[1]].file):
            yield Finding(Kind.COMPOSITION, f"[{match[1]}] {match[3]}", file, int(match[2] or 0) or None)
        else:
            yield Finding(Kind.COMPOSITION, message)


def stale(expected: Mapping[Path, str], command: str) -> Iterator[Finding]:
    """Yields a finding for each file that is missing or differs from its expected text."""
    for path, text in expected.items():
        if not path.exists():
            yield Finding(Kind.COMPOSITION, f"{path.name} is missing; run `{command}`.", path)
        elif read_text(path) != text:
            yield Finding(Kind.COMPOSITION, f"{path.name} is stale; run `{command}`.", path)
