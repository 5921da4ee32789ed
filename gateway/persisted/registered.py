"""Every partner's operations, in memory, so that no request waits for the database or fails with it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from gateway.errors import Code, RequestError

FIRST_READ_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class _Manifest:
    revision: int
    by_id: Mapping[str, str]
    texts: frozenset[str]


_EMPTY = _Manifest(0, {}, frozenset())


class RegisteredOperations:
    """Holds every partner's registered operations in memory.

    Requests therefore never wait for the database, and keep working while it is down.
    """

    def __init__(
        self,
        revisions: Callable[[], Awaitable[Mapping[str, int]]],
        operations_of: Callable[[str], Awaitable[Mapping[str, str]]],
    ) -> None:
        """`revisions` returns a number for each partner, which changes whenever the partner's operations do.

        `operations_of` returns one partner's query texts by id.
        """
        self._revisions = revisions
        self._operations_of = operations_of
        self._manifests: dict[str, _Manifest] = {}
        self._loaded = asyncio.Event()

    async def refresh(self) -> None:
        revisions = await self._revisions()
        for partner in self._manifests.keys() - revisions.keys():
            del self._manifests[partner]
        for partner, revision in revisions.items():
            if self._manifests.get(partner, _EMPTY).revision != revision:
                by_id = await self._operations_of(partner)
                self._manifests[partner] = _Manifest(revision, by_id, frozenset(by_id.values()))
        self._loaded.set()

    async def find(self, partner: str, id: str | None, text: str | None) -> str | None:
        """Returns the partner's operation that has this id or exactly this text.

        If both are given, both must match.
        """
        if not self._loaded.is_set():
            await self._wait_for_first_read()
        manifest = self._manifests.get(partner, _EMPTY)
        if id is None:
            return text if text in manifest.texts else None
        registered_text = manifest.by_id.get(id)
        return registered_text if not text or text == registered_text else None

    async def _wait_for_first_read(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._loaded.wait(), FIRST_READ_SECONDS)
            return
        raise RequestError.of(
            Code.SUBGRAPH_UNAVAILABLE, "Partners' operations could not be read yet. Try again shortly."
        )
