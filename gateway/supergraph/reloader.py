"""Reloads the supergraph when its file changes, and builds a new engine (query planner and executor) for it.

A request keeps using the engine that it started with, so a reload interrupts no request.
"""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from core.errors import BadInputError
from gateway.engine import Engine
from gateway.files import read_text
from gateway.limits import Limits
from gateway.subgraphs.protocol import Subgraph
from gateway.subgraphs.registry import SubgraphRegistry
from gateway.supergraph import Supergraph

POLL_SECONDS = 1.0

logger = logging.getLogger(__name__)


class LiveSupergraph:
    def __init__(
        self,
        path: Path,
        registry: SubgraphRegistry,
        limits: Limits,
        wrap: Callable[[dict[str, Subgraph]], dict[str, Subgraph]] = dict,
    ) -> None:
        """`wrap` can add caching, metrics or tracing around the subgraph clients of each new engine."""
        self._wrap = wrap
        self._path = path
        self._registry = registry
        self._limits = limits
        self._last_signature = self._file_signature()
        self.engine = self._build_engine(self._read())

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.reload_if_changed()

    async def reload_if_changed(self) -> None:
        signature = self._file_signature()
        if signature == self._last_signature:
            return
        self._last_signature = signature
        try:
            self.engine = self._build_engine(await asyncio.to_thread(self._read))
        except Exception as error:
            logger.error("%s; the last good supergraph stays in use", error)
        else:
            logger.info("reloaded %s", self._path)

    def _file_signature(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _read(self) -> Supergraph:
        sdl = read_text(self._path)
        try:
            return Supergraph.parse(sdl)
        except BadInputError as error:
            raise BadInputError(f"{self._path}: {error}") from None

    def _build_engine(self, supergraph: Supergraph) -> Engine:
        return Engine(supergraph, self._wrap(self._registry.clients_for(supergraph)), self._limits)
