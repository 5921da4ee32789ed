"""Keeps one upstream for each distinct operation, variables and audience, while it has subscribers."""

from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

import msgspec

from core.tasks import stop
from gateway.subgraph import Caller
from gateway.subscriptions.source import Catalog, Source
from gateway.subscriptions.subscriber import Subscriber
from gateway.subscriptions.upstream import Upstream

_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class Upstreams:
    """Keeps one upstream for each distinct operation, variables, caller and cursor, while it
    has subscribers.
    """

    def __init__(self, catalog: Catalog, backlog_bytes: int) -> None:
        self._catalog = catalog
        self._backlog_bytes = backlog_bytes
        self._newest: dict[Hashable, Upstream] = {}

    @asynccontextmanager
    async def joined(
        self, subscription: Source, caller: Caller, after: str | None
    ) -> AsyncIterator[Subscriber]:
        """Joins or starts an upstream, and enters the block once the subgraph has accepted the subscription.

        `after` is a cursor to resume from, which overrides the operation's own `after` argument.
        """
        upstream_caller, after = (
            self._catalog.audience(subscription, caller),
            _start_cursor(subscription, after),
        )
        key = (
            subscription.operation,
            _encode_sorted([subscription.values, upstream_caller.headers]),
            upstream_caller.identity,
            after,
        )
        upstream = self._newest.get(key)
        if upstream is None or not upstream.is_joinable:
            upstream = self._newest[key] = Upstream(
                subscription, self._catalog.traits_of(subscription), upstream_caller, after
            )
        subscriber = upstream.join(self._backlog_bytes)
        try:
            await upstream.begun.wait()
            yield subscriber
        finally:
            del upstream.subscribers[subscriber]
            if not upstream.subscribers:
                if self._newest.get(key) is upstream:
                    del self._newest[key]
                await stop(upstream.task)


def _start_cursor(subscription: Source, override: str | None) -> str | None:
    if subscription.root is None or subscription.root.resuming_query is None:
        return None
    after = override or subscription.root.arguments(subscription.values).get("after")
    return after if isinstance(after, str) else None
