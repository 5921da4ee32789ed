"""The query planner, which turns a validated operation into a query plan of fetch nodes.

It has four passes. `normalization.py` flattens the selection sets, and `routing.py` chooses a subgraph for
each field. `steps.py` builds steps, each of which requests fields from one subgraph for the objects at one
response path. `fetches.py` groups the steps into fetch nodes. `plan.py` defines the result.
"""

from collections.abc import Mapping

from graphql import FragmentDefinitionNode, OperationDefinitionNode, OperationType

from gateway.planner.fetches import build_fetch_nodes
from gateway.planner.normalization import Normalizer
from gateway.planner.plan import PlanningBudget, QueryPlan, SelectionSet
from gateway.planner.routing import Router
from gateway.planner.steps import build_steps
from gateway.supergraph import Supergraph
from gateway.supergraph.authorization import Requirements


def plan_operation(
    supergraph: Supergraph,
    operation: OperationDefinitionNode,
    fragments: Mapping[str, FragmentDefinitionNode],
    conditions: Mapping[str, bool],
    max_field_visits: int,
    unmet: Requirements = frozenset(),
) -> QueryPlan:
    """Plans an operation using at most `max_field_visits` visits to fields.

    `conditions` has the value of each variable that `@skip` or `@include` reads. `unmet` has the
    authorization requirements that the caller fails. Fields that need any of them are not fetched.
    """
    budget = PlanningBudget(max_field_visits)
    normalizer = Normalizer(supergraph, fragments, conditions, budget, unmet)
    router = Router(supergraph, normalizer, budget)
    selection = normalizer.operation(operation)
    root = selection.type
    # Stages run in sequence. A query has one, and a mutation has one for each root field.
    stage_selections = [selection]
    if operation.operation is OperationType.MUTATION:
        stage_selections = [SelectionSet(root, {root: (field,)}) for field in selection.fields[root]]
    stages = tuple(
        build_fetch_nodes(build_steps(router.route_root(stage_selection), budget), operation, supergraph)
        for stage_selection in stage_selections
    )
    return QueryPlan(selection, stages, budget.spent, tuple(normalizer.requirements))
