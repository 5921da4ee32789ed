"""The router's decisions. They do not depend on where in the query a selection lies, so they are shared."""

from collections.abc import Mapping
from dataclasses import dataclass

from gateway.planner.plan import Field, Representation, Selection
from gateway.supergraph.joins import Source


@dataclass(frozen=True, slots=True)
class Entry:
    """The subgraph that returned an object, and what that subgraph knows about the object."""

    subgraph: str | None
    """None at the operation's root."""
    type: str
    members: tuple[str, ...]
    provided: tuple[Selection, ...] = ()
    """The selection sets that a `@provides` makes available in this subgraph."""
    peers: frozenset[str] = frozenset()
    """The subgraphs that could equally have returned the object."""


@dataclass(frozen=True, slots=True, eq=False)
class Hop:
    """A move to another fetch: an entity fetch by key or, if there is no representation, a root fetch."""

    subgraph: str
    representation: Representation | None
    inputs: tuple["Route", ...]
    """The routes of the key and `@requires` fields in the representation."""
    cost: int


@dataclass(frozen=True, slots=True, eq=False)
class Route:
    """The part of a field that one subgraph resolves, which is usually the whole field."""

    field: Field
    source: Source
    hop: Hop | None
    """None if the subgraph that returned the parent object also resolves the field."""
    inner: "Routing | None"


@dataclass(frozen=True, slots=True, eq=False)
class Routing:
    """The routes of all fields in a selection set, starting from one entry point.

    A routing does not depend on the selection set's position in the query, so it can be reused.
    """

    selection: Selection
    entry: Entry
    routes: Mapping[str, tuple[Route, ...]]
    cost: int
    left: Mapping[str, tuple[Field, ...]]
    """The fields that cannot be reached from here. An ancestor field must fetch them from another subgraph.
    """
    opaque: bool = False
    """Whether the subgraph has the type as an `@interfaceObject`, so its `__typename` is not the concrete
    type.
    """
    reveal: "tuple[Hop, Routing] | None" = None
    """The hop that fetches the concrete type of an `@interfaceObject`, and the routing that continues there.
    """
