"""Records OpenTelemetry spans for operations and subgraph fetches.

Spans never include query text or variables, because either may contain a secret.
"""

from collections.abc import AsyncGenerator, Callable, Mapping

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from core.spans import recorded
from gateway.engine import Engine, Operation
from gateway.errors import Code, codes_of, is_failure
from gateway.limits.accounts import Account
from gateway.measuring import MAX_NAME
from gateway.subgraph import Caller, Json, Subgraph

_CODES = frozenset(map(str, Code))
_inject = TraceContextTextMapPropagator().inject


class GatewayTraces:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer

    async def execute(
        self, engine: Engine, operation: Operation, variables: Json, caller: Caller, account: Account
    ) -> Json:
        kind, name = operation.type.value, (operation.name or "")[:MAX_NAME]
        attributes = {"graphql.operation.type": kind, "graphql.operation.name": name}
        with recorded(self._tracer, f"{kind} {name}".strip(), SpanKind.INTERNAL, attributes) as span:
            return _record_errors(await engine.execute(operation, variables, caller, account), span)

    def around(self, subgraphs: Mapping[str, Subgraph]) -> dict[str, Subgraph]:
        return {name: _TracedSubgraph(name, subgraph, self._tracer) for name, subgraph in subgraphs.items()}


class _TracedSubgraph:
    def __init__(self, name: str, subgraph: Subgraph, tracer: Tracer) -> None:
        self._name = name
        self._subgraph = subgraph
        self._tracer = tracer

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        attributes = {"barograph.subgraph": self._name}
        with recorded(self._tracer, f"fetch {self._name}", SpanKind.CLIENT, attributes) as span:
            headers = dict(caller.headers)
            _inject(headers)
            traced = Caller(headers, caller.identity)
            return _record_errors(
                await self._subgraph.fetch(query, variables, traced, mutation=mutation), span
            )

    def subscribe(
        self, query: str, variables: Json, caller: Caller, listening: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        return self._subgraph.subscribe(query, variables, caller, listening)


def _record_errors(response: Json, span: Span) -> Json:
    if errors := response.get("errors"):
        span.set_attribute("barograph.error_codes", sorted(_CODES.intersection(codes_of(errors))))
        if is_failure(errors):
            span.set_status(StatusCode.ERROR)
    return response
