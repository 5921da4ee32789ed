"""Planner pass 3: turns the routes into steps, and finds the dependencies between them.

A route says which subgraph resolves a field, a routing holds the routes of one selection set, and a hop is a
move to another subgraph. All are independent of the position in the query. A step requests fields from one
subgraph for the objects at one response path. A field's `key` is its response name in that request.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from gateway.planner.plan import Field, Path, PlanningBudget, Representation
from gateway.planner.routing import Hop, Route, Routing


@dataclass(slots=True, eq=False)
class SubgraphSelection:
    """A selection set as it is sent to one subgraph, using that subgraph's type names."""

    type: str
    typename: bool = False
    """Whether `__typename` is selected too."""
    fields: dict[str, dict[str, tuple[Field, "SubgraphSelection | None"]]] = field(default_factory=dict)
    """Each field with its own selection set, by parent type and then by field key."""


@dataclass(slots=True, eq=False)
class Step:
    subgraph: str
    path: Path
    selection_set: SubgraphSelection
    depends_on: frozenset["Step"]
    depth: int
    """The length of the longest chain of steps that this one depends on."""
    representations: dict[str | None, Representation] = field(default_factory=dict)
    """The templates of the entity representations to send, by concrete type. None stands for any type."""


@dataclass(slots=True, eq=False)
class _Position:
    """The objects that one step returns at one response path."""

    path: Path
    step: Step | None
    """None at the root of the operation."""
    selection_set: SubgraphSelection
    placed: dict[Route, frozenset[Step]] = field(default_factory=dict)
    """For each route that has been placed here, the steps that fetch its field."""
    children: dict[Hashable, tuple[SubgraphSelection, set[str], frozenset[Step]]] = field(
        default_factory=dict
    )
    """Each child selection set, with the parent types that select it and the steps that fetch it."""


def build_steps(routing: Routing, budget: PlanningBudget) -> list[Step]:
    """Returns the steps in dependency order."""
    builder = _StepBuilder(budget)
    builder.place_routing(routing, _Position((), None, SubgraphSelection(routing.selection.type)))
    return list(builder.steps.values())


class _StepBuilder:
    """Places routes into steps.

    `place_routing` and the `_place` methods return the steps that must finish before the placed fields have
    been fetched. `type_condition` is the concrete type that the objects must have, or None for any type.
    """

    def __init__(self, budget: PlanningBudget) -> None:
        self.steps: dict[Hashable, Step] = {}
        self._budget = budget

    def place_routing(self, routing: Routing, position: _Position) -> frozenset[Step]:
        selection = routing.selection
        position.selection_set.typename |= selection.abstract and not routing.via_interface_object
        steps: set[Step] = set()
        for type_name, routes in routing.routes.items():
            type_condition = type_name if selection.abstract and not routing.via_interface_object else None
            steps |= self._place_all(routes, position, type_name, type_condition)
        # A subgraph with an `@interfaceObject` does not know the concrete type. `type_lookup` is the hop that
        # fetches it, and the routing from there on. `entry.type` is the type's name in the current subgraph.
        if routing.type_lookup:
            hop, typed_routing = routing.type_lookup
            step = self._step_for_hop(hop, position, routing.entry.type, None)
            steps |= {
                step,
                *self.place_routing(typed_routing, _Position(position.path, step, step.selection_set)),
            }
        return frozenset(steps)

    def _place_all(
        self, routes: Iterable[Route], position: _Position, type_name: str, type_condition: str | None
    ) -> frozenset[Step]:
        steps: set[Step] = set()
        for route in routes:
            if route not in position.placed:
                position.placed[route] = self._place(route, position, type_name, type_condition)
            steps |= position.placed[route]
        return frozenset(steps)

    def _place(
        self, route: Route, position: _Position, type_name: str, type_condition: str | None
    ) -> frozenset[Step]:
        self._budget.spend()
        step = (
            self._step_for_hop(route.hop, position, type_name, type_condition) if route.hop else position.step
        )
        assert step is not None
        # `route.source` is the field's definition in the subgraph that resolves it.
        fields = (step.selection_set if route.hop else position.selection_set).fields.setdefault(
            route.source.parent_type, {}
        )
        field_key = route.field.key
        if route.inner is None:
            fields[field_key] = (route.field, None)
            return frozenset({step})
        # Types that select the same subfields share one child selection set. Otherwise the plan would grow
        # exponentially with nested interfaces.
        memo_key = (step, field_key, route.inner, type_condition is None)
        if memo_key not in position.children:
            parent_types: set[str] = set()
            _, existing_selection_set = fields.get(field_key, (None, None))
            selection_set = existing_selection_set or SubgraphSelection(route.inner.entry.type)
            child_steps = self.place_routing(
                route.inner, _Position((*position.path, (field_key, parent_types)), step, selection_set)
            )
            position.children[memo_key] = (selection_set, parent_types, child_steps | {step})
        selection_set, parent_types, steps = position.children[memo_key]
        if type_condition:
            parent_types.add(type_condition)
        fields[field_key] = (route.field, selection_set)
        return steps

    def _step_for_hop(
        self, hop: Hop, position: _Position, type_name: str, type_condition: str | None
    ) -> Step:
        """Returns the step for a hop, after placing the hop's `inputs`: its entity key and `@requires`
        fields.

        A hop without a `representation` fetches root fields and not entities.
        """
        depends_on = self._place_all(hop.inputs, position, type_name, type_condition)
        if position.step:
            depends_on |= {position.step}
        representation = hop.representation
        # Each `@requires` gets its own step, because the arguments of the required fields may conflict, and
        # so that one failed input does not fail the other fields.
        requires = representation and tuple(input_field.key for input_field in representation.requires)
        # A subgraph with an `@interfaceObject` cannot distinguish the implementations, so each implementation
        # needs its own step.
        interface_object = (
            (type_name, representation.typename)
            if representation and representation.typename != type_name
            else None
        )
        memo_key = (position, hop.subgraph, depends_on, requires, interface_object)
        if memo_key not in self.steps:
            selection_set = SubgraphSelection("_Entity" if representation else type_name)
            depth = max((step.depth + 1 for step in depends_on), default=0)
            self.steps[memo_key] = Step(hop.subgraph, position.path, selection_set, depends_on, depth)
        step = self.steps[memo_key]
        if representation:
            step.representations[type_condition] = representation
        return step
