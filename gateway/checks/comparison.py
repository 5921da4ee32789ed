"""The entry point of `barograph schema check`: compares a schema with an earlier one and with client
operations.
"""

from collections.abc import Iterable, Iterator

from gateway.checks.changes import as_finding, find_changes
from gateway.checks.documents import ClientOperation
from gateway.checks.findings import Finding
from gateway.checks.operations import check_operation
from gateway.checks.schemas import ApiSchema


def compare(
    new: ApiSchema, old: ApiSchema | None, operations: Iterable[ClientOperation | Finding]
) -> Iterator[Finding]:
    """Yields the changes from `old` to `new`, and then the client operations that `new` breaks.

    A `Finding` among the operations stands for a document that could not be read, and is passed through.
    """
    changes = []
    if old:
        changes = find_changes(old.schema, new.schema)
        yield from (as_finding(change, old, new) for change in changes)
    for operation in operations:
        if isinstance(operation, Finding):
            yield operation
        else:
            yield from check_operation(operation, new.schema, changes)
