"""Planner pass 2: chooses the subgraph that resolves each field, and the entity keys that lead to it.

The search is greedy and memoized. It prefers the subgraph that returned the parent object, and otherwise the
route with the fewest extra fetches (hops). A field's sources are its definitions in the subgraphs that have
it.

A selection set's `fields` are grouped by type name. `field.key` is not an entity key, but the field's
response name in subgraph fetches. `field.unmet` holds the authorization requirements that the caller fails; a
field with any is not fetched.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from gateway.errors import ErrorCode, RequestError
from gateway.planner.normalization import Normalizer
from gateway.planner.plan import TYPENAME, Field, PlanningBudget, Representation, SelectionSet
from gateway.supergraph import Supergraph
from gateway.supergraph.joins import FieldSource

_HOP_COST = 100
"""The cost of an extra fetch. For comparison, each field that is fetched from another subgraph costs 1."""
_UNKNOWN_TYPE_COST = 10_000
"""A penalty for each selected type that a subgraph does not know.

If several subgraphs resolve a field of an abstract type, the one that knows the selected types is preferred.
"""

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class EntryPoint:
    """The subgraph that returned an object, and what that subgraph knows about the object."""

    subgraph: str | None
    """None at the operation's root."""
    type: str
    possible_types: tuple[str, ...]
    """The object types that the object can have in this subgraph."""
    provided: tuple[SelectionSet, ...] = ()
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
    source: FieldSource
    hop: Hop | None
    """None if the subgraph that returned the parent object also resolves the field."""
    inner: "Routing | None"
    """The routing of the field's subfields, or None for a leaf field."""


@dataclass(frozen=True, slots=True, eq=False)
class Routing:
    """The routes of all fields in a selection set, starting from one entry point.

    A routing does not depend on the selection set's position in the query, so it can be reused.
    """

    selection: SelectionSet
    entry: EntryPoint
    routes: Mapping[str, tuple[Route, ...]]
    cost: int
    unroutable: Mapping[str, tuple[Field, ...]]
    """The fields that cannot be reached from here, and that an ancestor must fetch from another subgraph."""
    via_interface_object: bool = False
    """Whether the subgraph has the type as an `@interfaceObject`, and so does not know the concrete type."""
    type_lookup: "tuple[Hop, Routing] | None" = None
    """The hop that fetches an `@interfaceObject`'s concrete type, and the routing from there on."""


Hops = Mapping[tuple[str, str], Hop]
"""The available hops, by subgraph and by the type's name in that subgraph."""


class Router:
    """Finds a route for every field. Its results are memoized while one operation is planned."""

    def __init__(self, supergraph: Supergraph, normalizer: Normalizer, budget: PlanningBudget) -> None:
        self._joins = supergraph.joins
        self._query_type = supergraph.schema.query_type.name if supergraph.schema.query_type else None
        self._normalizer = normalizer
        self._budget = budget
        self._memo: dict[Hashable, Any] = {}
        self._in_progress: set[Hashable] = set()
        # How many times a search has been cut short by a cycle.
        self._cycles = 0
        self._root_hops: dict[str, Hop] = {}

    def route_root(self, selection: SelectionSet) -> Routing:
        routing = self._route(selection, EntryPoint(None, selection.type, (selection.type,)))
        if routing.unroutable:
            names = ", ".join(field.alias for field in routing.unroutable[selection.type])
            message = (
                f"The subgraphs' keys cannot reach every field selected under '{names}'. Select fewer fields."
            )
            raise RequestError.with_code(ErrorCode.GRAPHQL_VALIDATION_FAILED, message)
        return routing

    def _memoize(self, memo_key: Hashable, compute: Callable[[], T], in_cycle: T) -> T:
        """Memoizes `compute`, and returns `in_cycle` if the same computation is already in progress.

        A result is not memoized if a cycle cut its search short, unless it is the outermost computation.
        """
        if memo_key in self._memo:
            memoized: T = self._memo[memo_key]
            return memoized
        if memo_key in self._in_progress:
            self._cycles += 1
            return in_cycle
        cycles = self._cycles
        self._in_progress.add(memo_key)
        result = compute()
        self._in_progress.remove(memo_key)
        if cycles == self._cycles or not self._in_progress:
            self._memo[memo_key] = result
        return result

    def _route(self, selection: SelectionSet, entry: EntryPoint) -> Routing:
        is_interface_object = self._joins.is_interface_object(entry.subgraph or "", entry.type)
        route = self._route_interface_object if is_interface_object else self._route_possible_types
        cycle_result = Routing(selection, entry, {}, 0, selection.fields)
        return self._memoize((selection, entry), lambda: route(selection, entry), cycle_result)

    def _route_possible_types(self, selection: SelectionSet, entry: EntryPoint) -> Routing:
        routes, unroutable = {}, {}
        for type_name in entry.possible_types or (entry.type,):
            type_routes, missing = self._route_fields(type_name, selection.fields.get(type_name, ()), entry)
            routes[type_name] = type_routes
            if missing:
                unroutable[type_name] = missing
        if unroutable and selection.abstract:
            _propagate_unroutable(selection, routes, unroutable)
        unknown_types = sum(1 for name, fields in selection.fields.items() if fields and name not in routes)
        cost = sum(map(_cost, routes.values())) + unknown_types * _UNKNOWN_TYPE_COST
        return Routing(selection, entry, routes, cost, unroutable)

    def _route_interface_object(self, selection: SelectionSet, entry: EntryPoint) -> Routing:
        """Routes a selection set from a subgraph that has the type as an `@interfaceObject`.

        Fields that all implementations select identically are routed on the interface. The others are routed
        on the concrete types, after a hop to a subgraph that knows them.
        """
        interface = entry.type
        possible_types = {name: fields for name, fields in selection.fields.items() if name != interface}
        selected = [{(field.key, field.selection) for field in fields} for fields in possible_types.values()]
        interface_fields = selection.fields.get(interface, ())
        common = [
            field
            for field in interface_fields
            if all((field.key, field.selection) in type_fields for type_fields in selected)
        ]
        interface_routes, missing = self._route_fields(interface, common, entry)
        if not possible_types:
            return Routing(
                selection,
                entry,
                {interface: interface_routes},
                _cost(interface_routes),
                _by_type_if_any(interface, missing),
                via_interface_object=True,
            )
        interface_routes = tuple(
            route for route in interface_routes if all(route.field.key != field.key for field in missing)
        )
        handled_field_keys = {route.field.key for route in interface_routes} | {
            field.key for field in common if field.unmet
        }
        remaining_fields = {
            name: tuple(field for field in fields if field.key not in handled_field_keys)
            for name, fields in possible_types.items()
        }
        routing = Routing(
            selection,
            entry,
            {interface: interface_routes},
            _cost(interface_routes),
            {},
            via_interface_object=True,
        )
        # The concrete type is also needed if the order of the response's fields depends on it.
        orders = {tuple(field.key for field in fields) for fields in selection.fields.values()}
        if not any(remaining_fields.values()) and len(orders) == 1:
            return routing
        options = []
        for (subgraph, _), hop in self._hops(interface, entry).items():
            if not self._joins.is_interface_object(subgraph, interface):
                next_entry = EntryPoint(
                    subgraph, interface, tuple(self._joins.possible_types.get((subgraph, interface), ()))
                )
                options.append((hop, self._route(replace(selection, fields=remaining_fields), next_entry)))
        if not options:
            return replace(
                routing, unroutable={name: fields for name, fields in remaining_fields.items() if fields}
            )
        # Each option is a (hop, routing). Prefer the fewest types with unroutable fields, then the cheapest.
        hop, typed_routing = min(
            options, key=lambda option: (len(option[1].unroutable), option[0].cost + option[1].cost)
        )
        return replace(
            routing,
            cost=routing.cost + hop.cost + typed_routing.cost,
            unroutable=typed_routing.unroutable,
            type_lookup=(hop, typed_routing),
        )

    def _route_fields(
        self, type_name: str, fields: Iterable[Field], entry: EntryPoint, key_hops: Hops | None = None
    ) -> tuple[tuple[Route, ...], tuple[Field, ...]]:
        """Returns the routes that were found, and the fields that could not be routed.

        When the fields are those of a `@key`, they may use only `key_hops`, the hops that `_search_keys` has
        found in its earlier rounds.
        """
        fields = [field for field in fields if field.name != TYPENAME and not field.unmet]
        routes: dict[Field, list[Route]] = {field: [] for field in fields}
        unroutable = []
        used_hops: set[Hop | None] = {None}
        # Fields with the fewest candidate subgraphs go first, so that the other fields can reuse their hops.
        for field in sorted(fields, key=lambda field: len(self._joins.sources[type_name, field.name])):
            sources = list(self._joins.sources[type_name, field.name])
            remaining: Field | None = field
            while remaining and (
                route := self._best_route(type_name, remaining, sources, entry, key_hops, used_hops)
            ):
                routes[field].append(route)
                used_hops.add(route.hop)
                remaining = _remainder(route)
                # A mutation or subscription root field must run only once, so it cannot be split between
                # subgraphs.
                runs_once = entry.subgraph is None and type_name != self._query_type
                sources = [] if runs_once else [source for source in sources if source is not route.source]
            if remaining:
                unroutable.append(remaining)
        return tuple(route for field_routes in routes.values() for route in field_routes), tuple(unroutable)

    def _best_route(
        self,
        type_name: str,
        field: Field,
        sources: Sequence[FieldSource],
        entry: EntryPoint,
        key_hops: Hops | None,
        used_hops: set[Hop | None],
    ) -> Route | None:
        """Prefers the current subgraph, then the fewest unroutable subfields, then the lowest cost."""
        options = []
        provided = [
            provided_field
            for provides in entry.provided
            for provided_field in provides.fields.get(type_name, ())
            if provided_field.name == field.name
        ]
        for source in sorted(sources, key=lambda source: source.subgraph != entry.subgraph):
            self._budget.spend()
            is_current_subgraph = (source.subgraph, source.parent_type) == (entry.subgraph, type_name)
            if is_current_subgraph and (provided or not (source.external or source.requires)):
                route = self._route_through(type_name, field, source, entry, None, provided)
                if route and not (route.inner and route.inner.unroutable):
                    return route
            elif not source.external and (hop := self._hop_to(type_name, source, entry, key_hops)):
                route = self._route_through(type_name, field, source, entry, hop, ())
            else:
                continue
            if route:
                options.append(route)

        def rank(route: Route) -> tuple[int, int]:
            unroutable = sum(map(len, route.inner.unroutable.values())) if route.inner else 0
            hop_cost = route.hop.cost if route.hop and route.hop not in used_hops else 0
            return unroutable, hop_cost + (route.inner.cost if route.inner else 0)

        return min(options, key=rank, default=None)

    def _route_through(
        self,
        type_name: str,
        field: Field,
        source: FieldSource,
        entry: EntryPoint,
        hop: Hop | None,
        provided: Sequence[Field],
    ) -> Route | None:
        """Returns the route through one subgraph, or None if it can reach none of the selected subfields."""
        if field.selection is None:
            return Route(field, source, hop, None)
        provides = [provided_field.selection for provided_field in provided if provided_field.selection]
        if source.provides:
            provides.append(self._normalizer.field_set(source.named_type, source.provides))
        reachable = entry.peers | {key.subgraph for key in self._joins.keys.get(type_name, ())}
        peers = [
            peer
            for peer in self._joins.sources[type_name, field.name]
            if not peer.external and (entry.subgraph is None or peer.subgraph in reachable)
        ]
        peer_subgraphs = frozenset({source.subgraph, *(peer.subgraph for peer in peers)})
        next_entry = EntryPoint(
            source.subgraph,
            source.named_type,
            self._possible_types(source, peers),
            tuple(provides),
            peer_subgraphs,
        )
        inner = self._route(field.selection, next_entry)
        if inner.unroutable and not inner.type_lookup and not any(inner.routes.values()):
            return None
        return Route(field, source, hop, inner)

    def _possible_types(self, source: FieldSource, peers: Sequence[FieldSource]) -> tuple[str, ...]:
        """Returns the object types that a field can return in one subgraph.

        A response must not depend on which subgraph resolved a shareable field, so a value type (one without
        a key) is included only if every candidate subgraph can return it.
        """
        possible_types = self._joins.possible_types
        others = [
            possible_types.get((peer.subgraph, peer.named_type), ()) for peer in peers if peer is not source
        ]
        return tuple(
            name
            for name in possible_types.get((source.subgraph, source.named_type), ())
            if name in self._joins.keys or all(name in other for other in others)
        )

    def _hop_to(
        self, type_name: str, source: FieldSource, entry: EntryPoint, key_hops: Hops | None
    ) -> Hop | None:
        if entry.subgraph is None or type_name == self._query_type:
            return self._root_hops.setdefault(source.subgraph, Hop(source.subgraph, None, (), _HOP_COST))
        if key_hops is not None:
            return None if source.requires else key_hops.get((source.subgraph, source.parent_type))
        hop = self._hops(type_name, entry).get((source.subgraph, source.parent_type))
        if not (hop and source.requires):
            return hop
        requires = source.requires
        memo_key = (type_name, entry, source.subgraph, source.parent_type, requires)
        return self._memoize(memo_key, lambda: self._with_requires(type_name, requires, entry, hop), None)

    def _with_requires(self, type_name: str, requires: str, entry: EntryPoint, hop: Hop) -> Hop | None:
        """Adds the `@requires` fields to a hop, or returns None if they cannot be routed."""
        fields = self._normalizer.field_set(type_name, requires).fields[type_name]
        inputs, missing = self._route_fields(type_name, fields, entry)
        if missing or not hop.representation:
            return None
        representation = replace(hop.representation, requires=fields)
        return Hop(hop.subgraph, representation, hop.inputs + inputs, hop.cost + _cost(inputs))

    def _hops(self, type_name: str, entry: EntryPoint) -> Hops:
        return self._memoize((type_name, entry), lambda: self._search_keys(type_name, entry), {})

    def _search_keys(self, type_name: str, entry: EntryPoint) -> Hops:
        """Finds a hop to every reachable subgraph, by breadth-first search.

        Each round adds the subgraphs whose key fields can be fetched with the hops of earlier rounds.
        """
        hops: dict[tuple[str, str], Hop] = {}
        while True:
            new_hops: dict[tuple[str, str], Hop] = {}
            for key in self._joins.keys.get(type_name, ()):
                destination = (key.subgraph, key.parent_type)
                if destination in hops:
                    continue
                fields = self._normalizer.field_set(type_name, key.fields).fields[type_name]
                inputs, missing = self._route_fields(type_name, fields, entry, hops)
                cost = _HOP_COST + _cost(inputs)
                if not missing and (destination not in new_hops or cost < new_hops[destination].cost):
                    new_hops[destination] = Hop(
                        key.subgraph, Representation(key.parent_type, fields, ()), inputs, cost
                    )
            if not new_hops:
                return hops
            hops |= new_hops


def _cost(routes: Sequence[Route]) -> int:
    hops = {route.hop for route in routes if route.hop}
    inner = [(route.hop, route.inner) for route in routes if route.inner]
    fields_after_hops = sum(1 for route in routes if route.hop)
    fields_after_hops += sum(
        len(child_routes) for hop, routing in inner if hop for child_routes in routing.routes.values()
    )
    return fields_after_hops + sum(hop.cost for hop in hops) + sum(routing.cost for _, routing in inner)


def _by_type_if_any(type_name: str, fields: tuple[Field, ...]) -> dict[str, tuple[Field, ...]]:
    return {type_name: fields} if fields else {}


def _remainder(route: Route) -> Field | None:
    """Returns the field with only the subfields that its route cannot reach, or None if it reaches all."""
    if not (route.inner and route.inner.unroutable):
        return None
    return replace(route.field, selection=replace(route.inner.selection, fields=route.inner.unroutable))


def _propagate_unroutable(
    selection: SelectionSet, routes: dict[str, tuple[Route, ...]], unroutable: dict[str, tuple[Field, ...]]
) -> None:
    """Marks a field as unroutable for all implementations of an interface if it is unroutable for one.

    A field that is selected on an interface must come through the same path for every implementation. Its
    copies are recognized by their `origins`, the ids of the AST nodes that select the field.
    """
    unroutable_origins = {
        origin
        for name, fields in unroutable.items()
        for field in fields
        if field in selection.fields[name]
        for origin in field.origins
    }
    for name, type_routes in routes.items():
        newly_unroutable = {
            field.key: field for field in selection.fields.get(name, ()) if field.origins & unroutable_origins
        }
        if newly_unroutable:
            routes[name] = tuple(route for route in type_routes if route.field.key not in newly_unroutable)
            unroutable[name] = (
                *newly_unroutable.values(),
                *(field for field in unroutable.get(name, ()) if field.key not in newly_unroutable),
            )
