"""The gateway's entry point, shared by every transport (HTTP, WebSocket, server-sent events and the REST
routes).

A transport calls `admit`, then `prepare`, and then `execute`, `respond` or `subscribe`. The service adds
persisted documents, caching, metrics and traffic counts around the engine.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from hashlib import sha256
from time import monotonic

import msgspec
from graphql import OperationType

from core.asgi import Scope
from core.graphql_http import GraphQLRequest
from core.settings import Settings
from gateway.admission import Admission, Visit
from gateway.cache import Cache
from gateway.cache.validity import Reader, combined, variant
from gateway.counting import Mark, Traffic
from gateway.engine import Engine, Operation
from gateway.errors import Code, RequestError
from gateway.limits.accounts import Account
from gateway.measuring import Measures
from gateway.persisted import Documents
from gateway.persisted.http_caching import entity_tag
from gateway.persisted.ids import named_id
from gateway.replies import KeptReply, Reply
from gateway.subgraph import Caller, Json
from gateway.subscriptions.leases import Leases
from gateway.subscriptions.quotas import Quota
from gateway.subscriptions.sharing import Upstreams
from gateway.subscriptions.source import Catalog
from gateway.subscriptions.subscriber import Subscriber

__all__ = ["Prepared", "Service", "Visit"]

_encode = msgspec.json.Encoder().encode

Execute = Callable[[Engine, Operation, Json, Caller, Account], Awaitable[Json]]


class Prepared(msgspec.Struct, frozen=True, gc=False):
    """An operation with the engine that parsed it, because the supergraph may be reloaded before it runs."""

    engine: Engine
    operation: Operation
    text: str


class Service:
    def __init__(
        self,
        engine: Callable[[], Engine],
        admission: Admission,
        documents: Documents,
        settings: Settings,
        catalog: Catalog,
        traffic: Traffic | None = None,
        cache: Cache | None = None,
        metrics: Measures | None = None,
        traced: Execute | None = None,
    ) -> None:
        """`engine` returns the engine of the current supergraph. Without `traffic`, no traffic is counted."""
        self._run: Execute = traced or (lambda engine, *arguments: engine.execute(*arguments))
        self._traffic = traffic
        self._cache = cache
        self._metrics = metrics or Measures()
        self._engine = engine
        self._account_of = admission.account_of
        self._documents = documents
        self._upstreams = Upstreams(catalog, settings.subscription_backlog_bytes)
        self.count_refusal = self._metrics.refused.add_raised
        self.leases = Leases(admission.fault_of, documents)
        self.connections = Quota.of("connections", settings)
        self.operations = Quota.of("subscriptions", settings)
        self.admit_uncounted = admission.admit
        """Like `admit`, but saves one call on a cache hit. The caller must call `count_rejection` if it
        raises.
        """
        self.address_of = admission.address_of
        self.count_failed_sign_in = admission.count_failed_sign_in
        self.check_sign_ins = admission.check_sign_ins

    async def admit(self, scope: Scope) -> Visit:
        """Authenticates and rate-limits a request. Raises RefusedRequestError."""
        try:
            return await self.admit_uncounted(scope, dict(scope["headers"]))
        except Exception as error:
            self.count_refusal(monotonic(), error)
            raise

    def recall(self, context: Visit, method: str, raw_request: bytes) -> Reply | None:
        """Returns the cached response to a request with exactly these bytes, without parsing it.

        Partners (third-party API clients) get None, because their operation must first be found in their
        manifest.
        """
        identity = context.caller.identity
        if self._cache is None or (identity and identity.is_partner):
            return None
        return self._lookup_response(self._cache, context, _cache_key(context, method, raw_request))

    async def prepare(self, context: Visit, request: GraphQLRequest) -> Prepared:
        try:
            text = await self._documents.text_of(request, context.caller.identity)
            engine, name = self._engine(), request.operation_name or None
            if engine.has_prepared(text, name):
                return Prepared(engine, engine.prepare(text, name), text)
            async with self._account_of(context).planning():
                return Prepared(engine, engine.prepare(text, name), text)
        except Exception as error:
            self.count_refusal(context.began, error)
            raise

    async def execute(self, context: Visit, prepared: Prepared, variables: Json | None) -> Json:
        cache = self._cache_for(prepared)
        caching_caller = await cache.reader(context) if cache else None
        result, _ = await self._execute(context, prepared, variables, caching_caller)
        return result

    async def reply(
        self, context: Visit, prepared: Prepared, request: GraphQLRequest, method: str, raw_request: bytes
    ) -> Reply:
        """Executes an operation and encodes the response, which is cached if it is the same
        for every caller.
        """
        cache = self._cache_for(prepared)
        caching_caller = await cache.reader(context) if cache else None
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
        response = Reply(body, etag, named_id(request) is not None)
        validity = combined(caching_caller.parts, started_at) if caching_caller and has_no_errors else None
        if cache and validity and self._is_cacheable(prepared, request, response):
            cache.keep(
                key,
                KeptReply(response, self._metrics.of_operation(prepared.operation.name), traffic_key),
                validity,
                started_at,
            )
        return response

    @asynccontextmanager
    async def subscribe(
        self, context: Visit, prepared: Prepared, request: GraphQLRequest, after: str | None = None
    ) -> AsyncIterator[Subscriber]:
        """Starts a subscription, and enters the block once no later event can be missed.

        `after` is a cursor to resume from, which overrides the operation's own `after` argument.
        """
        # If `@skip` or `@include` reads variables, each new combination of their values needs planning.
        account = self._account_of(context)
        async with account.planning() if prepared.operation.conditions else nullcontext():
            planned = prepared.engine.subscribe(
                prepared.operation, request.variables or {}, context.caller, account
            )
        self._count(prepared.operation, request.variables, {})
        self._metrics.of_operation(prepared.operation.name).add(context.began)
        async with self._upstreams.joined(planned, context.caller, after) as subscriber:
            with self.leases.holding(context, request, subscriber.cut_off):
                yield subscriber

    async def run(self, context: Visit, query: str, variables: Json | None = None) -> Json:
        """Runs an operation that the server itself wrote, such as the query behind a REST route."""
        identity = context.caller.identity
        if identity and identity.is_partner:
            raise RequestError.of(
                Code.PERSISTED_QUERY_REQUIRED,
                "A partner runs only the operations in its own manifest. Send one of them to /graphql.",
            )
        engine = self._engine()
        return await self.execute(context, Prepared(engine, engine.prepare(query), query), variables)

    def _cache_for(self, prepared: Prepared) -> Cache | None:
        return self._cache if prepared.operation.type is OperationType.QUERY else None

    def _lookup_response(self, cache: Cache, context: Visit, key: bytes) -> Reply | None:
        cached = cache.recall(context, key)
        if cached is None:
            return None
        if self._traffic:
            self._traffic.counts[cached.mark] += 1
        cached.series.add(context.began)
        return cached.reply

    def _is_cacheable(self, prepared: Prepared, request: GraphQLRequest, response: Reply) -> bool:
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
        self, context: Visit, prepared: Prepared, variables: Json | None, caching_caller: Reader | None
    ) -> tuple[Json, Mark]:
        operation = prepared.operation
        series = self._metrics.of_operation(operation.name)
        try:
            result = await self._run(
                prepared.engine,
                operation,
                variables or {},
                caching_caller or context.caller,
                self._account_of(context),
            )
        except BaseException as error:
            series.add_raised(context.began, error)
            raise
        finally:
            if self._cache and operation.type is OperationType.MUTATION:
                self._cache.note_mutation(context)
        series.add_answer(context.began, result)
        return result, self._count(operation, variables, result)

    def _count(self, operation: Operation, variables: Json | None, result: Json) -> Mark:
        if self._traffic is None:
            return ()
        traffic_key = self._traffic.mark(operation, variables, result)
        self._traffic.counts[traffic_key] += 1
        return traffic_key


def _cache_key(context: Visit, method: str, raw_request: bytes) -> bytes:
    return method.encode() + variant(context.caller) + raw_request
