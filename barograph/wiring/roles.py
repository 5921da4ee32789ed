"""Parses the roles given to `barograph serve`, which choose the components that a process runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from barograph.wiring.graph import SUBGRAPHS
from core.errors import BadInputError
from workers import WORKERS


@dataclass(frozen=True)
class Roles:
    """The components that one process runs."""

    gateway: bool
    ingest: bool
    """Whether to serve the endpoints that receive stations' readings."""
    subgraphs: tuple[str, ...]
    """The subgraphs to serve over HTTP, for gateways that run in other processes."""
    workers: tuple[str, ...]
    """The names of the background workers to run."""


ALL_ROLES = Roles(gateway=True, ingest=True, subgraphs=(), workers=tuple(WORKERS))
"""Everything in one process. The gateway calls its subgraphs directly, so none is served over HTTP."""


def parse_roles(requested: Sequence[str]) -> Roles:
    """Parses roles such as `gateway` or `worker:alerts`. With none, one process runs everything."""
    if not requested:
        return ALL_ROLES
    known_roles = ["gateway", "ingest"]
    for kind, names in (("subgraph", SUBGRAPHS), ("worker", WORKERS)):
        known_roles += [kind, *(f"{kind}:{name}" for name in names)]
    for role in requested:
        if role not in known_roles:
            raise BadInputError(f"there is no role {role!r}; the roles are {', '.join(known_roles)}")

    def selected_names(kind: str, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in names if kind in requested or f"{kind}:{name}" in requested)

    return Roles(
        "gateway" in requested,
        "ingest" in requested,
        selected_names("subgraph", SUBGRAPHS),
        selected_names("worker", WORKERS),
    )
