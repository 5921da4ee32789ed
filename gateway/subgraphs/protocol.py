"""The interface through which the gateway calls a subgraph, whether it runs in process or over HTTP."""

from collections.abc import AsyncGenerator, Callable
from typing import Protocol

from core.http.graphql import Caller, Json

__all__ = ["Caller", "Fetcher", "Json", "Subgraph", "SubgraphUnavailableError"]


class SubgraphUnavailableError(Exception):
    """The subgraph returned no GraphQL response. The message is for logs, and is never shown to clients."""


class Fetcher(Protocol):
    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        """Returns `{"data": …, "errors": …}`, which the gateway may modify in place."""


class Subgraph(Fetcher, Protocol):
    def subscribe(
        self, query: str, variables: Json, caller: Caller, on_subscribed: Callable[[], None] = ...
    ) -> AsyncGenerator[Json, None]:
        """Yields a GraphQL response for each event. Closing the generator ends the subscription.

        `on_subscribed` is called once the subgraph has accepted the subscription.
        """
