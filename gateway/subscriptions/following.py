"""Reads one subscription from its subgraph, and takes it up again where that can be done without a gap."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from core.tasks import FIRST_PAUSE, LONGEST_PAUSE
from gateway.errors import Code
from gateway.execution.run import unavailable
from gateway.subgraph import Caller, Json, Subgraph, SubgraphUnavailableError
from gateway.subscriptions.source import Source, Traits

logger = logging.getLogger(__name__)


class UpstreamLostError(Exception):
    """The subgraph became unavailable and the subscription cannot be resumed, so events may
    have been missed.
    """

    def __init__(self, error: Json) -> None:
        self.errors = [error]


async def follow(
    subscription: Source,
    traits: Traits,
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
        yield await subscription.answer(None, caller), None
        return
    subgraph = subscription.subgraphs[root.fetch.subgraph]
    if after is None and root.resuming_query and traits.present_cursor:
        after = await _fetch_current_cursor(subgraph, traits.present_cursor, caller)
    has_started, backoff = False, FIRST_PAUSE

    def listening() -> None:
        nonlocal has_started
        has_started = True
        on_start(after)

    while True:
        try:
            events = subgraph.subscribe(*root.request(subscription.values, after), caller, listening)
            async with aclosing(events):
                async for event in events:
                    if _is_outage(event):
                        raise SubgraphUnavailableError("a server behind it is down")
                    cursor = root.take_cursor(event)
                    yield await subscription.answer(event, caller), cursor
                    after, backoff = cursor or after, FIRST_PAUSE
            return
        except SubgraphUnavailableError as error:
            if after is None and not (has_started and traits.latest_only):
                raise UpstreamLostError(unavailable(root.fetch, error)) from None
            on_start(after)
            if backoff == FIRST_PAUSE:
                logger.warning("a subscription will resume once %s is back: %s", root.fetch.subgraph, error)
        await asyncio.sleep(backoff)
        backoff = min(2 * backoff, LONGEST_PAUSE)


async def _fetch_current_cursor(subgraph: Subgraph, query: str, caller: Caller) -> str | None:
    """Fetches the cursor of the current position, or returns None if that fails.

    Without it, the subscription can be resumed only after its first event.
    """
    try:
        value: Any = (await subgraph.fetch(query, {}, caller, mutation=False)).get("data")
    except SubgraphUnavailableError:
        return None
    while isinstance(value, dict):
        value = next(iter(value.values()), None)
    return value if isinstance(value, str) else None


def _is_outage(event: Json) -> bool:
    match event:
        case {"errors": [{"extensions": {"code": Code.SUBGRAPH_UNAVAILABLE}}]}:
            return not event.get("data")
    return False
