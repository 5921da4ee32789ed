"""One subscription to a subgraph, handed out to every client that asked for the same."""

import asyncio
from contextlib import aclosing
from contextvars import Context

import msgspec

from core import request_ids
from gateway.subgraph import Caller
from gateway.subscriptions.following import follow
from gateway.subscriptions.source import Source, Traits
from gateway.subscriptions.subscriber import Event, Subscriber

# Clients that lose their gateway reconnect together, with the same cursor. They can share one resumed
# upstream as long as all its events so far fit in a replay buffer of this size.
MAX_REPLAY_BYTES = 64 * 1024


class Upstream:
    """One subscription to a subgraph, whose events are broadcast to all of its subscribers."""

    def __init__(self, subscription: Source, traits: Traits, caller: Caller, after: str | None) -> None:
        self.subscribers: dict[Subscriber, None] = {}
        self.is_joinable = True
        self.begun = asyncio.Event()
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
            subscriber.offer(event)
        self.subscribers[subscriber] = None
        return subscriber

    async def _run(self, subscription: Source, traits: Traits, caller: Caller) -> None:
        failure = None
        try:
            with request_ids.identified():
                await self._relay(subscription, traits, caller)
        except Exception as error:
            failure = error
        self.is_joinable = False
        self.begun.set()
        for subscriber in self.subscribers:
            subscriber.finish(failure)

    async def _relay(self, subscription: Source, traits: Traits, caller: Caller) -> None:
        async with aclosing(
            follow(subscription, traits, caller, self._after, self._mark_started)
        ) as responses:
            async for response, cursor in responses:
                self._mark_started(self._after)
                self._broadcast(Event(msgspec.json.encode(response), cursor))
                # The next event is read when the fastest subscriber has caught up, so a long backlog stays in
                # the subgraph and not in the gateway's memory.
                await (asyncio.sleep(0) if self._latest_only else self._caught_up.wait())

    def _mark_started(self, after: str | None) -> None:
        if not self.begun.is_set():
            self._after = after
            for subscriber in self.subscribers:
                subscriber.after = after
            self.begun.set()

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
            subscriber.offer(event, replaces=self._latest_only)
