"""The port through which the gateway calls a subgraph, in process or over HTTP."""

from collections.abc import AsyncGenerator, Callable
from typing import Protocol

from core.graphql_calls import Caller, Json

__all__ = ["Caller", "Fetcher", "Json", "Subgraph", "SubgraphUnavailableError"]


class SubgraphUnavailableError(Exception):
    """The subgraph gave no GraphQL answer. The message is for logs, never for clients."""


class Fetcher(Protocol):
    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        """Returns `{"data": …, "errors": …}`, which the gateway may change in place."""


class Subgraph(Fetcher, Protocol):
    def subscribe(
        self, query: str, variables: Json, caller: Caller, listening: Callable[[], None] = ...
    ) -> AsyncGenerator[Json, None]:
        """Yields one such answer for each event. Closing the generator ends the subscription.

        `listening` is called once the subgraph has taken the subscription.
        """
