"""Decides how each subgraph of a supergraph is reached. Connections and breakers outlast a reload."""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from core.breaker import Breaker
from core.errors import BadInputError
from core.identity import Identity
from core.settings import Settings
from gateway.guard import GuardedSubgraph
from gateway.subgraph import Subgraph
from gateway.supergraph import Supergraph


class OwnSubgraph(NamedTuple):
    """One that the gateway's own program can run. Only these are trusted with the internal token."""

    in_process: Callable[[], Subgraph]
    token: Callable[[Identity | None], str]
    least_timeout: float = 0


class Directory:
    def __init__(self, settings: Settings, own: Mapping[str, OwnSubgraph]) -> None:
        self.urls: dict[str, str] = {}
        """Of the subgraphs that are reached over HTTP, by name."""
        self._settings = settings
        self._own = own
        self._reached: dict[tuple[str, str | None], Subgraph] = {}
        self._closers: list[Callable[[], Awaitable[None]]] = []

    def subgraphs_of(self, supergraph: Supergraph) -> dict[str, Subgraph]:
        names = supergraph.subgraph_urls
        for setting in ("subgraph_urls", "subgraph_timeouts"):
            if unknown := getattr(self._settings, setting).keys() - names:
                raise BadInputError(
                    f"BAROGRAPH_{setting.upper()} names {min(unknown)}, not one of {', '.join(names)}"
                )
        urls = {name: self._url(name, url) for name, url in names.items()}
        self.urls = {name: url for name, url in urls.items() if url}
        return {name: self._reach(name, url) for name, url in urls.items()}

    async def close(self) -> None:
        for close in self._closers:
            await close()

    def _url(self, name: str, composed_url: str) -> str | None:
        """None is in process."""
        url = self._settings.subgraph_urls.get(name)
        if not url and self._settings.subgraph_url and (name in self._own or not self._own):
            url = self._settings.subgraph_url.replace("{name}", name)
        if not url and name in self._own:
            return None
        url = url or composed_url
        if not url.startswith(("http://", "https://")):
            raise BadInputError(
                f"subgraph {name} has no HTTP URL ({url!r}); give one in BAROGRAPH_SUBGRAPH_URLS"
            )
        return url

    def _reach(self, name: str, url: str | None) -> Subgraph:
        if (name, url) not in self._reached:
            settings, own = self._settings, self._own.get(name)
            usual = max(settings.subgraph_timeout, own.least_timeout if own else 0)
            timeout = settings.subgraph_timeouts.get(name, usual)
            subgraph = self._remote(url, own, timeout) if url else self._own[name].in_process()
            breaker = Breaker(settings.subgraph_retry_seconds, settings.subgraph_failing_share)
            self._reached[name, url] = GuardedSubgraph(subgraph, timeout, breaker, is_own=own is not None)
        return self._reached[name, url]

    def _remote(self, url: str, own: OwnSubgraph | None, timeout: float) -> Subgraph:
        from gateway.remote import RemoteSubgraph

        limit = self._settings.subgraph_max_answer_bytes
        remote = RemoteSubgraph(url, own.token if own else None, timeout=timeout, max_answer_bytes=limit)
        self._closers.append(remote.close)
        return remote
