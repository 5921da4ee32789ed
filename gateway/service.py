"""The gateway's entry point, shared by HTTP, WebSockets, server-sent events and the REST routes.

A transport calls `admit`, then `prepare`, and then `execute`, `respond` or `subscribe`. The service adds
persisted queries, caching, metrics and traffic counts around the engine.

A partner is a third-party API client, which may run only the operations in its registered manifest.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from hashlib import sha256
from time import monotonic

import msgspec
from graphql import OperationType

from core.http.asgi import Scope
from core.http.graphql import GraphQLRequest
from core.settings import Settings
from gateway.admission import Admission, RequestContext
from gateway.cache.responses import CachedResponse, EncodedResponse, GatewayCache
from gateway.cache.validity import CachingCaller, combine_validities, vary_key
from gateway.engine import Engine
from gateway.errors import ErrorCode, RequestError
from gateway.limits.accounts import CostAccount
from gateway.observability.metrics import GatewayMetrics
from gateway.observability.traffic import TrafficCounter, TrafficKey
from gateway.operation import Operation
from gateway.persisted import DocumentResolver
from gateway.persisted.documents import persisted_query_id
from gateway.persisted.http_caching import entity_tag
from gateway.subgraphs.protocol import Caller, Json
from gateway.subscriptions.leases import AuthorizationLeases
from gateway.subscriptions.plan import SubscriptionCatalog
from gateway.subscriptions.quotas import ConcurrencyQuota
from gateway.subscriptions.subscriber import Subscriber
from gateway.subscriptions.upstream import UpstreamPool

_encode = msgspec.json.Encoder().encode

Execute = Callable[[Engine, Operation, Json, Caller, CostAccount], Awaitable[Json]]


class PreparedOperation(msgspec.Struct, frozen=True, gc=False):
    """An operation with the engine that parsed it, because the supergraph may be reloaded before it runs."""

    engine: Engine
    operation: Operation
    text: str


class GatewayService:
    def __init__(
        self,
        engine: Callable[[], Engine],
        admission: Admission,
        documents: DocumentResolver,
        settings: Settings,
        catalog: SubscriptionCatalog,
        traffic: TrafficCounter | None = None,
        cache: GatewayCache | None = None,
        metrics: GatewayMetrics | None = None,
        traced: Execute | None = None,
    ) -> None:
        """`engine` returns the engine of the current supergraph.

        `documents` resolves persisted queries, and `catalog` tells which subscriptions can be shared or
        resumed. `traffic`, if given, counts requests for the rankings of trending operations and locations.
        `traced`, if given, runs each operation inside a tracing span.
        """
        self._run_operation: Execute = traced or (lambda engine, *arguments: engine.execute(*arguments))
        self._traffic = traffic
        self._cache = cache
        self._metrics = metrics or GatewayMetrics()
        self._engine = engine
        self._cost_account = admission.cost_account
        self._documents = documents
        self._upstreams = UpstreamPool(catalog, settings.subscription_backlog_bytes)
        self.count_rejection = self._metrics.rejected.add_exception
        # A lease ends a subscription when its token or its persisted operation becomes invalid.
        self.leases = AuthorizationLeases(admission.token_error, documents)
        # The limits on how many streaming connections, and how many subscriptions, are open at once.
        self.connections = ConcurrencyQuota.from_settings("connections", settings)
        self.operations = ConcurrencyQuota.from_settings("subscriptions", settings)
        self.admit_uncounted = admission.admit
        """Like `admit`, but without the wrapper that counts rejections in the metrics.

        Skipping that function call makes cache hits faster. If this raises, call `count_rejection`.
        """
        self.client_address = admission.client_address
        self.count_failed_sign_in = admission.count_failed_sign_in
        self.throttle_sign_in = admission.throttle_sign_in

    async def admit(self, scope: Scope) -> RequestContext:
        """Authenticates and rate-limits a request. Raises RejectedRequestError."""
        try:
            return await self.admit_uncounted(scope, dict(scope["headers"]))
        except Exception as error:
            self.count_rejection(monotonic(), error)
            raise

    def cached_response(
        self, context: RequestContext, method: str, raw_request: bytes
    ) -> EncodedResponse | None:
        """Returns the cached response to a request with exactly these bytes, without parsing it.

        A partner gets None, because its operation must first be found in its manifest.
        """
        identity = context.caller.identity
        if self._cache is None or (identity and identity.is_partner):
            return None
        return self._lookup_response(self._cache, context, _cache_key(context, method, raw_request))

    async def prepare(self, context: RequestContext, request: GraphQLRequest) -> PreparedOperation:
        try:
            text = await self._documents.query_text(request, context.caller.identity)
            engine, name = self._engine(), request.operation_name or None
            if engine.has_prepared(text, name):
                return PreparedOperation(engine, engine.prepare(text, name), text)
            async with self._cost_account(context).planning():
                return PreparedOperation(engine, engine.prepare(text, name), text)
        except Exception as error:
            self.count_rejection(context.started_at, error)
            raise

    async def execute(
        self, context: RequestContext, prepared: PreparedOperation, variables: Json | None
    ) -> Json:
        cache = self._cache_for(prepared)
        # A caching caller is a `Caller` whose fetches use the cache. It is None while the cache is unusable.
        caching_caller = await cache.caching_caller(context) if cache else None
        result, _ = await self._execute(context, prepared, variables, caching_caller)
        return result

    async def respond(
        self,
        context: RequestContext,
        prepared: PreparedOperation,
        request: GraphQLRequest,
        method: str,
        raw_request: bytes,
    ) -> EncodedResponse:
        """Executes an operation and encodes the response. It is cached if it is the same for everyone."""
        cache = self._cache_for(prepared)
        caching_caller = await cache.caching_caller(context) if cache else None
        started_at, key = monotonic(), b""
        if cache and caching_caller:
            key = _cache_key(context, method, raw_request)
            if caching_caller.identity and caching_caller.identity.is_partner:
                # The key includes the query text, because two partners' manifests can use the same id for
                # different queries.
                key = b"partner%b%b" % (sha256(prepared.text.encode()).digest(), key)
                if cached_response := self._lookup_response(cache, context, key):
                    return cached_response
        result, traffic_key = await self._execute(context, prepared, request.variables, caching_caller)
        body, has_no_errors = _encode(result), "errors" not in result
        etag = entity_tag(body) if has_no_errors and method == "GET" else None
        response = EncodedResponse(body, etag, persisted_query_id(request) is not None)
        # A validity is a result's cache tags and expiry time. It is None if any fetch was not cacheable.
        validity = (
            combine_validities(caching_caller.validities, started_at)
            if caching_caller and has_no_errors
            else None
        )
        if cache and validity and self._is_cacheable(prepared, request, response):
            cache.store_response(
                key,
                CachedResponse(response, self._metrics.for_operation(prepared.operation.name), traffic_key),
                validity,
                started_at,
            )
        return response

    @asynccontextmanager
    async def subscribe(
        self,
        context: RequestContext,
        prepared: PreparedOperation,
        request: GraphQLRequest,
        after: str | None = None,
    ) -> AsyncIterator[Subscriber]:
        """Starts a subscription, and enters the block once no later event can be missed.

        `after` is a cursor to resume from, which overrides the operation's own `after` argument.
        """
        # If `@skip` or `@include` reads variables, each new combination of their values needs planning.
        account = self._cost_account(context)
        async with account.planning() if prepared.operation.conditions else nullcontext():
            planned = prepared.engine.subscribe(
                prepared.operation, request.variables or {}, context.caller, account
            )
        self._count_traffic(prepared.operation, request.variables, {})
        self._metrics.for_operation(prepared.operation.name).add(context.started_at)
        async with self._upstreams.subscribe(planned, context.caller, after) as subscriber:
            with self.leases.hold(context, request, subscriber.abort):
                yield subscriber

    async def run(self, context: RequestContext, query: str, variables: Json | None = None) -> Json:
        """Runs an operation that the server itself wrote, such as the query behind a REST route."""
        identity = context.caller.identity
        if identity and identity.is_partner:
            raise RequestError.with_code(
                ErrorCode.PERSISTED_QUERY_REQUIRED,
                "A partner can run only the operations in its manifest. Send one of them to /graphql.",
            )
        engine = self._engine()
        return await self.execute(context, PreparedOperation(engine, engine.prepare(query), query), variables)

    def _cache_for(self, prepared: PreparedOperation) -> GatewayCache | None:
        return self._cache if prepared.operation.type is OperationType.QUERY else None

    def _lookup_response(
        self, cache: GatewayCache, context: RequestContext, key: bytes
    ) -> EncodedResponse | None:
        cached = cache.cached_response(context, key)
        if cached is None:
            return None
        if self._traffic:
            self._traffic.counts[cached.traffic_key] += 1
        # `series` is the latency histogram of the cached response's operation.
        cached.series.add(context.started_at)
        return cached.response

    def _is_cacheable(
        self, prepared: PreparedOperation, request: GraphQLRequest, response: EncodedResponse
    ) -> bool:
        """Whether the whole response may be cached.

        It may not if the supergraph was reloaded meanwhile, if a field needs authorization, or if the request
        also registers its query as an automatic persisted query.
        """
        return (
            prepared.engine is self._engine()
            and not (response.is_persisted and request.query)
            and not prepared.engine.plan(prepared.operation, request.variables).requirements
        )

    async def _execute(
        self,
        context: RequestContext,
        prepared: PreparedOperation,
        variables: Json | None,
        caching_caller: CachingCaller | None,
    ) -> tuple[Json, TrafficKey]:
        operation = prepared.operation
        operation_metrics = self._metrics.for_operation(operation.name)
        try:
            result = await self._run_operation(
                prepared.engine,
                operation,
                variables or {},
                caching_caller or context.caller,
                self._cost_account(context),
            )
        except BaseException as error:
            operation_metrics.add_exception(context.started_at, error)
            raise
        finally:
            if self._cache and operation.type is OperationType.MUTATION:
                # This lets the caller's next queries see its own writes instead of older cached results.
                self._cache.record_mutation(context)
        operation_metrics.add_response(context.started_at, result)
        return result, self._count_traffic(operation, variables, result)

    def _count_traffic(self, operation: Operation, variables: Json | None, result: Json) -> TrafficKey:
        if self._traffic is None:
            return ()
        traffic_key = self._traffic.traffic_key(operation, variables, result)
        self._traffic.counts[traffic_key] += 1
        return traffic_key


def _cache_key(context: RequestContext, method: str, raw_request: bytes) -> bytes:
    """Returns a response's cache key. `vary_key` separates callers whose forwarded headers differ."""
    return method.encode() + vary_key(context.caller) + raw_request
