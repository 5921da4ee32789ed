"""Tells `/readyz` which subgraphs in other processes are out of reach. A gateway needs none of them."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from yarl import URL

from barograph.serving.readiness import Part, Readiness
from core.graphql_calls import Caller
from gateway.directory import OwnSubgraph


def check_subgraphs(
    readiness: Readiness, urls: Callable[[], Mapping[str, str]], own: Mapping[str, OwnSubgraph]
) -> None:
    """Adds an optional readiness check for each subgraph that runs in another process."""

    def checks() -> Iterator[Part]:
        for name, url in urls().items():
            check = (
                partial(_query_own_subgraph, url, own[name])
                if name in own
                else partial(_connect_to_subgraph, url)
            )
            yield Part(f"subgraph:{name}", check)

    readiness.changing.append(checks)


async def _query_own_subgraph(url: str, own: OwnSubgraph) -> None:
    """Sends a real query, which also detects a frozen process or one with a different internal secret."""
    from gateway.remote import RemoteSubgraph

    remote = RemoteSubgraph(url, own.token)
    try:
        await remote.fetch("{ __typename }", {}, Caller(), mutation=False)
    finally:
        await remote.close()


async def _connect_to_subgraph(url: str) -> None:
    """Only opens a TCP connection, since a third-party subgraph may need a caller's headers or charge for
    queries.
    """
    parsed = URL(url)
    _, writer = await asyncio.open_connection(parsed.host, parsed.port)
    writer.close()
