"""Upstreams: the gateway's own subscriptions to subgraphs.

Clients with the same subscription share one upstream, which broadcasts each event to all of them. After a
subgraph outage, an upstream resumes from its last cursor if it can do so without missing an event.

A subscription's `values` are its variables, and its `root` is the fetch that subscribes to the subgraph.
`root.resuming_query` is None if the field cannot resume from a cursor. A `latest_only` field starts with the
current state, and each of its events supersedes the previous one.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable
from contextlib import aclosing, asynccontextmanager
from contextvars import Context
from typing import Any

import msgspec

from core.observability import request_ids
from core.runtime.tasks import MAX_BACKOFF_SECONDS, MIN_BACKOFF_SECONDS, stop
from gateway.errors import ErrorCode
from gateway.execution.executor import unavailable_error
from gateway.subgraphs.protocol import Caller, Json, Subgraph, SubgraphUnavailableError
from gateway.subscriptions.plan import FieldTraits, PlannedSubscription, SubscriptionCatalog
from gateway.subscriptions.subscriber import Event, Subscriber

# Clients that lose their gateway reconnect together, with the same cursor. They can share one resumed
# upstream as long as all its events so far fit in a replay buffer of this size.
MAX_REPLAY_BYTES = 64 * 1024

_encode_sorted = msgspec.json.Encoder(order="sorted").encode

logger = logging.getLogger(__name__)


class UpstreamLostError(Exception):
    """The subgraph became unavailable and the subscription cannot resume, so events may be missing."""

    def __init__(self, error: Json) -> None:
        self.errors = [error]


class Upstream:
    """One subscription to a subgraph, whose events are broadcast to all of its subscribers."""

    def __init__(
        self, subscription: PlannedSubscription, traits: FieldTraits, caller: Caller, after: str | None
    ) -> None:
        self.subscribers: dict[Subscriber, None] = {}
        self.is_joinable = True
        self.started = asyncio.Event()
        self._latest_only = traits.latest_only
        self._is_resumed = after is not None
        self._replay: list[Event] = []
        self._after = after
        """The cursor that a new subscriber starts after."""
        self._caught_up = asyncio.Event()
        # The task gets an empty context so that it is not part of the first request's trace. It outlives that
        # request, and serves other clients too.
        self.task = asyncio.create_task(self._run(subscription, traits, caller), context=Context())

    def join(self, max_bytes: int) -> Subscriber:
        subscriber = Subscriber(self._caught_up, max_bytes)
        subscriber.after = self._after
        for event in self._replay:
            subscriber.enqueue(event)
        self.subscribers[subscriber] = None
        return subscriber

    async def _run(self, subscription: PlannedSubscription, traits: FieldTraits, caller: Caller) -> None:
        failure = None
        try:
            with request_ids.use_request_id():
                await self._relay(subscription, traits, caller)
        except Exception as error:
            failure = error
        self.is_joinable = False
        self.started.set()
        for subscriber in self.subscribers:
            subscriber.finish(failure)

    async def _relay(self, subscription: PlannedSubscription, traits: FieldTraits, caller: Caller) -> None:
        async with aclosing(
            stream_responses(subscription, traits, caller, self._after, self._mark_started)
        ) as responses:
            async for response, cursor in responses:
                self._mark_started(self._after)
                self._broadcast(Event(msgspec.json.encode(response), cursor))
                # The next event is read when the fastest subscriber has caught up, so a long backlog stays in
                # the subgraph and not in the gateway's memory.
                await (asyncio.sleep(0) if self._latest_only else self._caught_up.wait())

    def _mark_started(self, after: str | None) -> None:
        if not self.started.is_set():
            self._after = after
            for subscriber in self.subscribers:
                subscriber.after = after
            self.started.set()

    def _broadcast(self, event: Event) -> None:
        if self._latest_only:
            self._replay = [event]
        elif not self._is_resumed:
            self._after = event.cursor or self._after
        elif self.is_joinable:
            self._replay.append(event)
            if sum(len(replayed.payload) for replayed in self._replay) > MAX_REPLAY_BYTES:
                self._replay, self.is_joinable = [], False
        self._caught_up.clear()
        for subscriber in self.subscribers:
            subscriber.enqueue(event, replaces=self._latest_only)


class UpstreamPool:
    """Holds one upstream per distinct operation, variables, caller and cursor while it has subscribers."""

    def __init__(self, catalog: SubscriptionCatalog, backlog_bytes: int) -> None:
        self._catalog = catalog
        self._backlog_bytes = backlog_bytes
        self._newest_by_key: dict[Hashable, Upstream] = {}

    @asynccontextmanager
    async def subscribe(
        self, subscription: PlannedSubscription, caller: Caller, after: str | None
    ) -> AsyncIterator[Subscriber]:
        """Joins or starts an upstream, and enters the block once the subgraph has accepted the subscription.

        `after` is a cursor to resume from, which overrides the operation's own `after` argument.
        """
        upstream_caller, after = (
            self._catalog.upstream_caller(subscription, caller),
            _start_cursor(subscription, after),
        )
        key = (
            subscription.operation,
            _encode_sorted([subscription.values, upstream_caller.headers]),
            upstream_caller.identity,
            after,
        )
        upstream = self._newest_by_key.get(key)
        if upstream is None or not upstream.is_joinable:
            upstream = self._newest_by_key[key] = Upstream(
                subscription, self._catalog.field_traits(subscription), upstream_caller, after
            )
        subscriber = upstream.join(self._backlog_bytes)
        try:
            await upstream.started.wait()
            yield subscriber
        finally:
            del upstream.subscribers[subscriber]
            if not upstream.subscribers:
                if self._newest_by_key.get(key) is upstream:
                    del self._newest_by_key[key]
                await stop(upstream.task)


def _start_cursor(subscription: PlannedSubscription, override: str | None) -> str | None:
    if subscription.root is None or subscription.root.resuming_query is None:
        return None
    after = override or subscription.root.arguments(subscription.values).get("after")
    return after if isinstance(after, str) else None


async def stream_responses(
    subscription: PlannedSubscription,
    traits: FieldTraits,
    caller: Caller,
    after: str | None,
    on_start: Callable[[str | None], None],
) -> AsyncGenerator[tuple[Json, str | None], None]:
    """Subscribes to the subgraph, and yields the response and the cursor of each event.

    After an outage it subscribes again, if that is possible without missing an event. `on_start` is called
    with the cursor after which no event will be missed.
    """
    root = subscription.root
    if root is None:
        # The caller is not authorized for the field, so the only response is that error.
        yield await subscription.resolve_event(None, caller), None
        return
    subgraph = subscription.subgraphs[root.fetch.subgraph]
    if after is None and root.resuming_query and traits.current_cursor_query:
        after = await _fetch_current_cursor(subgraph, traits.current_cursor_query, caller)
    has_started, backoff = False, MIN_BACKOFF_SECONDS

    def on_subscribed() -> None:
        nonlocal has_started
        has_started = True
        on_start(after)

    while True:
        try:
            events = subgraph.subscribe(*root.request(subscription.values, after), caller, on_subscribed)
            async with aclosing(events):
                async for event in events:
                    if _is_outage(event):
                        raise SubgraphUnavailableError("a server behind it is down")
                    cursor = root.pop_cursor(event)
                    yield await subscription.resolve_event(event, caller), cursor
                    after, backoff = cursor or after, MIN_BACKOFF_SECONDS
            return
        except SubgraphUnavailableError as error:
            if after is None and not (has_started and traits.latest_only):
                raise UpstreamLostError(unavailable_error(root.fetch, error)) from None
            on_start(after)
            if backoff == MIN_BACKOFF_SECONDS:
                logger.warning("a subscription will resume once %s is back: %s", root.fetch.subgraph, error)
        await asyncio.sleep(backoff)
        backoff = min(2 * backoff, MAX_BACKOFF_SECONDS)


async def _fetch_current_cursor(subgraph: Subgraph, query: str, caller: Caller) -> str | None:
    """Fetches the cursor of the current position, or returns None if that fails.

    Without it, the subscription can be resumed only after its first event.
    """
    try:
        value: Any = (await subgraph.fetch(query, {}, caller, mutation=False)).get("data")
    except SubgraphUnavailableError:
        return None
    # The cursor is the response's only value, however deeply it is nested.
    while isinstance(value, dict):
        value = next(iter(value.values()), None)
    return value if isinstance(value, str) else None


def _is_outage(event: Json) -> bool:
    match event:
        case {"errors": [{"extensions": {"code": ErrorCode.SUBGRAPH_UNAVAILABLE}}]}:
            return not event.get("data")
    return False
