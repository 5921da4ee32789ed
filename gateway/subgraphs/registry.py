"""Creates the in-process or HTTP client for each subgraph, with a timeout and a circuit breaker.

Clients are reused when the supergraph is reloaded, so their connections and breaker state are kept.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from core.errors import BadInputError
from core.runtime.circuit_breaker import CircuitBreaker
from core.security.identity import Identity
from core.settings import Settings
from gateway.subgraphs.protocol import Subgraph
from gateway.subgraphs.resilience import ResilientSubgraph
from gateway.supergraph import Supergraph


class BuiltInSubgraph(NamedTuple):
    """A subgraph that ships with this program, and so can run in process.

    Only built-in subgraphs are sent the internal token, which tells them who the caller is.
    """

    in_process: Callable[[], Subgraph]
    """Creates a client that runs the subgraph in this process."""
    token: Callable[[Identity | None], str]
    min_timeout: float = 0
    """A lower bound on the default timeout, in seconds. A timeout configured for this subgraph ignores it."""
    min_mutation_timeout: float = 0
    """A lower bound on a mutation's timeout, for a subgraph whose mutations wait for an outside service."""


class SubgraphRegistry:
    def __init__(self, settings: Settings, built_in: Mapping[str, BuiltInSubgraph]) -> None:
        self.urls: dict[str, str] = {}
        """The URLs of the subgraphs that are called over HTTP, by name."""
        self._settings = settings
        self._built_in = built_in
        self._clients: dict[tuple[str, str | None], Subgraph] = {}
        self._closers: list[Callable[[], Awaitable[None]]] = []

    def clients_for(self, supergraph: Supergraph) -> dict[str, Subgraph]:
        composed_urls = supergraph.subgraph_urls
        for setting in ("subgraph_urls", "subgraph_timeouts"):
            if unknown := getattr(self._settings, setting).keys() - composed_urls:
                raise BadInputError(
                    f"BAROGRAPH_{setting.upper()} names {min(unknown)}, not one of {', '.join(composed_urls)}"
                )
        urls = {name: self._url(name, url) for name, url in composed_urls.items()}
        self.urls = {name: url for name, url in urls.items() if url}
        return {name: self._client(name, url) for name, url in urls.items()}

    async def close(self) -> None:
        for close in self._closers:
            await close()

    def _url(self, name: str, composed_url: str) -> str | None:
        """Returns the subgraph's URL, or None if it runs in process. `composed_url` is the supergraph's URL
        for it.
        """
        url = self._settings.subgraph_urls.get(name)
        # `subgraph_url` is a template for all built-in subgraphs. A standalone gateway has none built in, and
        # applies the template to every subgraph.
        if not url and self._settings.subgraph_url and (name in self._built_in or not self._built_in):
            url = self._settings.subgraph_url.replace("{name}", name)
        if not url and name in self._built_in:
            return None
        url = url or composed_url
        if not url.startswith(("http://", "https://")):
            raise BadInputError(
                f"subgraph {name} has no HTTP URL ({url!r}); give one in BAROGRAPH_SUBGRAPH_URLS"
            )
        return url

    def _client(self, name: str, url: str | None) -> Subgraph:
        if (name, url) not in self._clients:
            settings, built_in = self._settings, self._built_in.get(name)
            default_timeout = max(settings.subgraph_timeout, built_in.min_timeout if built_in else 0)
            timeout = settings.subgraph_timeouts.get(name, default_timeout)
            mutation_timeout = max(timeout, built_in.min_mutation_timeout if built_in else 0)
            subgraph = (
                self._remote(url, built_in, timeout, mutation_timeout)
                if url
                else self._built_in[name].in_process()
            )
            breaker = CircuitBreaker(settings.subgraph_retry_seconds, settings.subgraph_failing_share)
            self._clients[name, url] = ResilientSubgraph(
                subgraph,
                timeout,
                breaker,
                is_built_in=built_in is not None,
                mutation_timeout=mutation_timeout,
            )
        return self._clients[name, url]

    def _remote(
        self, url: str, built_in: BuiltInSubgraph | None, timeout: float, mutation_timeout: float
    ) -> Subgraph:
        from gateway.subgraphs.remote import RemoteSubgraph

        limit = self._settings.subgraph_max_answer_bytes
        remote = RemoteSubgraph(
            url,
            built_in.token if built_in else None,
            timeout=timeout,
            mutation_timeout=mutation_timeout,
            max_response_bytes=limit,
        )
        self._closers.append(remote.close)
        return remote
