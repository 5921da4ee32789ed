"""The implementation of `barograph schema check`.

It loads the schemas and the clients' operations, runs the gateway's checks on them, and prints the findings:
breaking or dangerous changes, operations that would fail, and a stale or failed composition.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from barograph.wiring.graph import composed_files, subgraph_sources, supergraph_file
from gateway.checks import composition
from gateway.checks.comparison import compare
from gateway.checks.documents import persisted_operations, read_operations
from gateway.checks.findings import Finding, FindingKind
from gateway.checks.schemas import ApiSchema, load_schema, parse_api_schema
from gateway.composition.composer import CompositionError


def run_checks(
    schema: str | None,
    against: str | None,
    operations: Sequence[Path],
    registered: Mapping[str, Mapping[str, str]],
    config: Path | None,
    *,
    compose: bool,
) -> list[Finding]:
    """Checks `schema` against the earlier schema `against` and against the clients' operations.

    Without `schema`, the supergraph file is checked. `registered` maps each API client in the database to its
    persisted queries, by id. With `compose`, the subgraphs are also composed and compared with the files on
    disk.
    """
    old_schema = load_schema(against) if against is not None else None
    client_operations = [operation for path in operations for operation in read_operations(path)]
    for client_name, queries in registered.items():
        client_operations += persisted_operations(queries, client_name)
    new_schema = load_schema(schema) if schema is not None else None
    supergraph = supergraph_file(config)
    findings: list[Finding] = []
    if compose:
        sources = subgraph_sources(config)
        try:
            expected_files = composed_files(sources, config)
        except CompositionError as error:
            findings += composition.error_findings(error, sources)
            if new_schema is None and not supergraph.exists():
                return findings
        else:
            command = f"barograph schema compose{f' --config {config}' if config else ''}"
            findings += composition.stale_file_findings(expected_files, command)
            # If the supergraph file is stale, the newly composed one is checked instead. The file would hide
            # exactly the changes that are about to be merged.
            if new_schema is None and any(finding.file == supergraph for finding in findings):
                new_schema = ApiSchema(
                    parse_api_schema(expected_files[supergraph], "the composed supergraph")
                )
    findings += compare(new_schema or load_schema(str(supergraph)), old_schema, client_operations)
    return list(dict.fromkeys(findings))


def report(findings: Sequence[Finding], allowed: set[str], *, strict: bool) -> bool:
    """Prints the findings that are not in `allowed`, and returns whether the check passes.

    `allowed` holds the identities of accepted findings. An identity is a finding's text without its file and
    line. A dangerous change fails the check only with `strict`.
    """
    reported = [finding for finding in findings if finding.identity not in allowed]
    failing = 0
    for finding in reported:
        fails = strict or finding.kind is not FindingKind.DANGEROUS
        failing += fails
        print(finding)
        if os.environ.get("GITHUB_ACTIONS"):
            print(finding.annotation(Path(os.environ.get("GITHUB_WORKSPACE") or "."), fails=fails))
    sys.stdout.flush()
    for entry in sorted(allowed - {finding.identity for finding in findings}):
        print(f"Allowed, but not found: {entry}", file=sys.stderr)
    counts = (
        f"{failing} failing, {len(reported) - failing} to review, {len(findings) - len(reported)} allowed"
    )
    print(f"The schema check {'failed' if failing else 'passed'}: {counts}.", file=sys.stderr)
    return not failing
