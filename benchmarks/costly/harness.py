"""Runs the gateway and all subgraphs in this process without a response cache, and reports how much work
(units of the per-request budget) each query was charged.
"""

from importlib import import_module
from typing import Any, NamedTuple

from barograph.wiring.graph import SUBGRAPHS, SUPERGRAPH_FILE
from benchmarks.costly.arguments import STOPPED
from benchmarks.costly.dataset import USER, Dataset
from benchmarks.costly.schema_map import SchemaMap
from core import work
from core.connections import Connections
from core.http.graphql import Caller, Json
from core.security.identity import OPERATOR_SCOPE, Identity
from gateway.engine import Engine
from gateway.errors import RequestError
from gateway.limits import DEFAULT_LIMITS, Limits
from gateway.supergraph import Supergraph
from subgraphs.hosting.local import LocalSubgraph

# An administrator whose identity never expires: 2**53 is the expiry time.
OPERATOR = Caller(identity=Identity(f"user:{USER}", 2**53, frozenset({OPERATOR_SCOPE})))


class Outcome(NamedTuple):
    response: Json
    work: int


class _BudgetRecordingSubgraph(LocalSubgraph):
    """A subgraph that records the budget of the request that it is serving."""

    budgets: list[work.Budget | None]
    """A one-item list, shared with the harness, that holds the latest request's budget."""

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        self.budgets[:] = [work.current()]
        return await super().fetch(query, variables, caller, mutation=mutation)


class Harness:
    def __init__(self, connections: Connections, limits: Limits = DEFAULT_LIMITS) -> None:
        self._budgets: list[work.Budget | None] = []
        subgraphs = {}
        for name in SUBGRAPHS:
            loaders = import_module(f"subgraphs.{name}.loaders").loaders(connections)
            subgraphs[name] = _BudgetRecordingSubgraph(
                import_module(f"subgraphs.{name}.schema").schema, loaders
            )
            subgraphs[name].budgets = self._budgets
        self.engine = Engine(Supergraph.parse(SUPERGRAPH_FILE.read_text()), subgraphs, limits)

    def is_admitted(self, query: str) -> bool:
        """Returns whether the query passes the limits that the gateway checks before execution."""
        try:
            self.engine.prepare(query)
        except RequestError as error:
            if error.code != "LIMIT_EXCEEDED":
                raise
            return False
        return True

    async def run(self, query: str) -> Outcome:
        self._budgets[:] = [None]
        response = await self.engine.execute(self.engine.prepare(query), {}, OPERATOR)
        return Outcome(response, self._budgets[0].spent if self._budgets[0] else 0)

    async def explore(self, dataset: Dataset) -> SchemaMap:
        """Maps the schema by running trial queries, to find arguments for which each field returns data."""
        schema = SchemaMap(self.engine.supergraph.api_schema)
        await schema.explore(dataset.samples, self._work_if_found)
        return schema

    async def _work_if_found(self, query: str, path: list[str]) -> int:
        """Returns the work charged, STOPPED, or 0 if the query fails otherwise or has no data at `path`."""
        if not self.is_admitted(query):
            return 0
        response, spent = await self.run(query)
        if any("BAROGRAPH_MAX_WORK" in error["message"] for error in response.get("errors", ())):
            return STOPPED
        nodes: list[Any] = [response["data"]] if "errors" not in response else []
        for name in path:
            values = [node.get(name) for node in nodes]
            nodes = [item for node in values for item in (node if type(node) is list else [node]) if item]
        return spent if nodes else 0
