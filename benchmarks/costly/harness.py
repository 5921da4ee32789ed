"""The whole graph in this process, with no cache, which tells how much work each query was charged."""

from importlib import import_module
from typing import Any, NamedTuple

from barograph.graph import SUBGRAPHS, SUPERGRAPH_FILE
from benchmarks.costly.dataset import USER, Dataset
from benchmarks.costly.schema_map import SchemaMap
from core import work
from core.connections import Connections
from core.graphql_calls import Caller, Json
from core.identity import OPERATOR_SCOPE, Identity
from gateway.engine import Engine
from gateway.errors import RequestError
from gateway.limits import DEFAULT_LIMITS, Limits
from gateway.supergraph import Supergraph
from subgraphs.hosting.local import LocalSubgraph

OPERATOR = Caller(identity=Identity(f"user:{USER}", 2**53, frozenset({OPERATOR_SCOPE})))


class Outcome(NamedTuple):
    answer: Json
    work: int


class _Watched(LocalSubgraph):
    budgets: list[work.Budget | None]

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        self.budgets[:] = [work.current()]
        return await super().fetch(query, variables, caller, mutation=mutation)


class Harness:
    def __init__(self, connections: Connections, limits: Limits = DEFAULT_LIMITS) -> None:
        self._budgets: list[work.Budget | None] = []
        subgraphs = {}
        for name in SUBGRAPHS:
            loaders = import_module(f"subgraphs.{name}.loaders").loaders(connections)
            subgraphs[name] = _Watched(import_module(f"subgraphs.{name}.schema").schema, loaders)
            subgraphs[name].budgets = self._budgets
        self.engine = Engine(Supergraph.parse(SUPERGRAPH_FILE.read_text()), subgraphs, limits)

    def is_admitted(self, query: str) -> bool:
        try:
            self.engine.prepare(query)
        except RequestError as refusal:
            if refusal.code != "LIMIT_EXCEEDED":
                raise
            return False
        return True

    async def run(self, query: str) -> Outcome:
        self._budgets[:] = [None]
        answer = await self.engine.execute(self.engine.prepare(query), {}, OPERATOR)
        return Outcome(answer, self._budgets[0].spent if self._budgets[0] else 0)

    async def explore(self, dataset: Dataset) -> SchemaMap:
        schema = SchemaMap(self.engine.supergraph.api_schema)
        await schema.explore(dataset.samples, self._work_if_found)
        return schema

    async def _work_if_found(self, query: str, path: list[str]) -> int:
        if not self.is_admitted(query):
            return 0
        answer, spent = await self.run(query)
        found: list[Any] = [answer["data"]] if "errors" not in answer else []
        for name in path:
            values = [each.get(name) for each in found]
            found = [item for each in values for item in (each if type(each) is list else [each]) if item]
        return spent if found else 0
