"""Records OpenTelemetry spans for operations and subgraph fetches.

Spans never include query text or variables, because either may contain a secret.
"""

from collections.abc import AsyncGenerator, Callable, Mapping

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from core.observability.spans import record_span
from gateway.engine import Engine
from gateway.errors import ErrorCode, error_codes, has_server_error
from gateway.limits.accounts import CostAccount
from gateway.observability.metrics import MAX_NAME_LENGTH
from gateway.operation import Operation
from gateway.subgraphs.protocol import Caller, Json, Subgraph

_KNOWN_ERROR_CODES = frozenset(map(str, ErrorCode))
_inject_trace_headers = TraceContextTextMapPropagator().inject


class GatewayTracer:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer

    async def execute(
        self, engine: Engine, operation: Operation, variables: Json, caller: Caller, account: CostAccount
    ) -> Json:
        kind, name = operation.type.value, (operation.name or "")[:MAX_NAME_LENGTH]
        attributes = {"graphql.operation.type": kind, "graphql.operation.name": name}
        with record_span(self._tracer, f"{kind} {name}".strip(), SpanKind.INTERNAL, attributes) as span:
            return _record_errors(await engine.execute(operation, variables, caller, account), span)

    def wrap(self, subgraphs: Mapping[str, Subgraph]) -> dict[str, Subgraph]:
        return {name: _TracedSubgraph(name, subgraph, self._tracer) for name, subgraph in subgraphs.items()}


class _TracedSubgraph:
    def __init__(self, name: str, subgraph: Subgraph, tracer: Tracer) -> None:
        self._name = name
        self._subgraph = subgraph
        self._tracer = tracer

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        attributes = {"barograph.subgraph": self._name}
        with record_span(self._tracer, f"fetch {self._name}", SpanKind.CLIENT, attributes) as span:
            headers = dict(caller.headers)
            _inject_trace_headers(headers)
            traced_caller = Caller(headers, caller.identity, caller.address)
            return _record_errors(
                await self._subgraph.fetch(query, variables, traced_caller, mutation=mutation), span
            )

    def subscribe(
        self, query: str, variables: Json, caller: Caller, on_subscribed: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        return self._subgraph.subscribe(query, variables, caller, on_subscribed)


def _record_errors(response: Json, span: Span) -> Json:
    if errors := response.get("errors"):
        span.set_attribute(
            "barograph.error_codes", sorted(_KNOWN_ERROR_CODES.intersection(error_codes(errors)))
        )
        if has_server_error(errors):
            span.set_status(StatusCode.ERROR)
    return response
