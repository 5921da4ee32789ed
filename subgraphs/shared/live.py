"""Helpers for GraphQL subscriptions: an index of subscribers, and tasks that run only while there are any."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TypeVar

from core.runtime.tasks import keep_running, stop

K = TypeVar("K")
M = TypeVar("M")


class SetsByKey(dict[K, set[M]]):
    """Maps each key to a set of members. A key is removed together with its last member."""

    def add_member(self, keys: Iterable[K], member: M) -> None:
        for key in keys:
            self.setdefault(key, set()).add(member)

    def remove_member(self, keys: Iterable[K], member: M) -> None:
        for key in keys:
            self[key].remove(member)
            if not self[key]:
                del self[key]


class OnDemandTasks:
    """A reference-counted context manager for background tasks.

    The first entry starts one task for each named job, which calls the job repeatedly. The last exit stops
    them.
    """

    def __init__(self, jobs: Mapping[str, Callable[[], Awaitable[object]]]) -> None:
        self._jobs = jobs
        self._tasks: list[asyncio.Task[None]] = []
        self.reference_count = 0

    async def __aenter__(self) -> None:
        if not self.reference_count:
            self._tasks = [
                asyncio.create_task(keep_running(name, job), name=name) for name, job in self._jobs.items()
            ]
        self.reference_count += 1

    async def __aexit__(self, *error: object) -> None:
        self.reference_count -= 1
        if not self.reference_count:
            await stop(*self._tasks)
