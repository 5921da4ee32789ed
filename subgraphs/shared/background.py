"""Helpers for the event sources of GraphQL subscriptions: an index of subscribers, and background tasks that
run only while there are subscribers.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TypeVar

from core.tasks import keep_running, stop

K = TypeVar("K")
M = TypeVar("M")


class Groups(dict[K, set[M]]):
    """Maps each key to a set of members. A key is removed together with its last member."""

    def join(self, keys: Iterable[K], member: M) -> None:
        for key in keys:
            self.setdefault(key, set()).add(member)

    def leave(self, keys: Iterable[K], member: M) -> None:
        for key in keys:
            self[key].remove(member)
            if not self[key]:
                del self[key]


class WhileNeeded:
    """A reference-counted context manager: the first entry starts the named jobs as background tasks, and the
    last exit stops them.
    """

    def __init__(self, jobs: Mapping[str, Callable[[], Awaitable[object]]]) -> None:
        self._jobs = jobs
        self._tasks: list[asyncio.Task[None]] = []
        self.users = 0

    async def __aenter__(self) -> None:
        if not self.users:
            self._tasks = [
                asyncio.create_task(keep_running(name, job), name=name) for name, job in self._jobs.items()
            ]
        self.users += 1

    async def __aexit__(self, *error: object) -> None:
        self.users -= 1
        if not self.users:
            await stop(*self._tasks)
