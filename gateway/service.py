"""The one way into the gateway. Whatever the transport, a request is admitted here and then run here."""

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
    """An operation with the engine that read it, since the supergraph may be reloaded meanwhile."""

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
        measures: Measures | None = None,
        traced: Execute | None = None,
    ) -> None:
        """`engine` gives the newest one. Without `traffic`, nothing is counted."""
        self._run: Execute = traced or (lambda engine, *arguments: engine.execute(*arguments))
        self._traffic = traffic
        self._cache = cache
        self._measures = measures or Measures()
        self._engine = engine
        self._account_of = admission.account_of
        self._documents = documents
        self._upstreams = Upstreams(catalog, settings.subscription_backlog_bytes)
        self.count_refusal = self._measures.refused.add_raised
        self.leases = Leases(admission.fault_of, documents)
        self.connections = Quota.of("connections", settings)
        self.operations = Quota.of("subscriptions", settings)
        self.admit_uncounted = admission.admit
        """Spares a cache hit one call. Whoever uses it must `count_refusal`."""
        self.address_of = admission.address_of
        self.count_failed_sign_in = admission.count_failed_sign_in
        self.check_sign_ins = admission.check_sign_ins

    async def admit(self, scope: Scope) -> Visit:
        """Raises RefusedRequestError."""
        try:
            return await self.admit_uncounted(scope, dict(scope["headers"]))
        except Exception as error:
            self.count_refusal(monotonic(), error)
            raise

    def recall(self, visit: Visit, method: str, sent: bytes) -> Reply | None:
        """The reply to these very bytes. A partner's must first be found in its manifest."""
        identity = visit.caller.identity
        if self._cache is None or (identity and identity.is_partner):
            return None
        return self._recall(self._cache, visit, _key(visit, method, sent))

    async def prepare(self, visit: Visit, request: GraphQLRequest) -> Prepared:
        try:
            text = await self._documents.text_of(request, visit.caller.identity)
            engine, name = self._engine(), request.operation_name or None
            if engine.has_prepared(text, name):
                return Prepared(engine, engine.prepare(text, name), text)
            async with self._account_of(visit).planning():
                return Prepared(engine, engine.prepare(text, name), text)
        except Exception as error:
            self.count_refusal(visit.began, error)
            raise

    async def execute(self, visit: Visit, prepared: Prepared, variables: Json | None) -> Json:
        cache = self._cache_for(prepared)
        reader = await cache.reader(visit) if cache else None
        answer, _ = await self._execute(visit, prepared, variables, reader)
        return answer

    async def reply(
        self, visit: Visit, prepared: Prepared, request: GraphQLRequest, method: str, sent: bytes
    ) -> Reply:
        """Executes, and keeps the reply for `recall` if it is the same for every caller."""
        cache = self._cache_for(prepared)
        reader = await cache.reader(visit) if cache else None
        began, key = monotonic(), b""
        if cache and reader:
            key = _key(visit, method, sent)
            if reader.identity and reader.identity.is_partner:
                # In another manifest, the same id may name another text.
                key = b"partner%b%b" % (sha256(prepared.text.encode()).digest(), key)
                if known := self._recall(cache, visit, key):
                    return known
        answer, mark = await self._execute(visit, prepared, request.variables, reader)
        body, is_sound = _encode(answer), "errors" not in answer
        etag = entity_tag(body) if is_sound and method == "GET" else None
        reply = Reply(body, etag, named_id(request) is not None)
        validity = combined(reader.parts, began) if reader and is_sound else None
        if cache and validity and self._may_repeat(prepared, request, reply):
            cache.keep(
                key,
                KeptReply(reply, self._measures.of_operation(prepared.operation.name), mark),
                validity,
                began,
            )
        return reply

    @asynccontextmanager
    async def subscribe(
        self, visit: Visit, prepared: Prepared, request: GraphQLRequest, after: str | None = None
    ) -> AsyncIterator[Subscriber]:
        """Enters once no later event can be missed. `after` overrides the operation's own."""
        # An operation with conditions is planned anew for each combination of their values.
        account = self._account_of(visit)
        async with account.planning() if prepared.operation.conditions else nullcontext():
            source = prepared.engine.subscribe(
                prepared.operation, request.variables or {}, visit.caller, account
            )
        self._count(prepared.operation, request.variables, {})
        self._measures.of_operation(prepared.operation.name).add(visit.began)
        async with self._upstreams.joined(source, visit.caller, after) as subscriber:
            with self.leases.holding(visit, request, subscriber.cut_off):
                yield subscriber

    async def run(self, visit: Visit, query: str, variables: Json | None = None) -> Json:
        """Runs an operation of our own, as a REST route does."""
        identity = visit.caller.identity
        if identity and identity.is_partner:
            raise RequestError.of(
                Code.PERSISTED_QUERY_REQUIRED,
                "A partner runs only the operations in its own manifest. Send one of them to /graphql.",
            )
        engine = self._engine()
        return await self.execute(visit, Prepared(engine, engine.prepare(query), query), variables)

    def _cache_for(self, prepared: Prepared) -> Cache | None:
        return self._cache if prepared.operation.type is OperationType.QUERY else None

    def _recall(self, cache: Cache, visit: Visit, key: bytes) -> Reply | None:
        kept = cache.recall(visit, key)
        if kept is None:
            return None
        if self._traffic:
            self._traffic.counts[kept.mark] += 1
        kept.series.add(visit.began)
        return kept.reply

    def _may_repeat(self, prepared: Prepared, request: GraphQLRequest, reply: Reply) -> bool:
        """Not if a field is protected, nor if the request is also there to register its text under a hash."""
        return (
            prepared.engine is self._engine()
            and not (reply.is_persisted and request.query)
            and not prepared.engine.plan(prepared.operation, request.variables).requirements
        )

    async def _execute(
        self, visit: Visit, prepared: Prepared, variables: Json | None, reader: Reader | None
    ) -> tuple[Json, Mark]:
        operation = prepared.operation
        series = self._measures.of_operation(operation.name)
        try:
            answer = await self._run(
                prepared.engine, operation, variables or {}, reader or visit.caller, self._account_of(visit)
            )
        except BaseException as error:
            series.add_raised(visit.began, error)
            raise
        finally:
            if self._cache and operation.type is OperationType.MUTATION:
                self._cache.note_mutation(visit)
        series.add_answer(visit.began, answer)
        return answer, self._count(operation, variables, answer)

    def _count(self, operation: Operation, variables: Json | None, answer: Json) -> Mark:
        if self._traffic is None:
            return ()
        mark = self._traffic.mark(operation, variables, answer)
        self._traffic.counts[mark] += 1
        return mark


def _key(visit: Visit, method: str, sent: bytes) -> bytes:
    return method.encode() + variant(visit.caller) + sent
