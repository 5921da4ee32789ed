"""Fetches the schema of a running server, by standard introspection or by Federation's `_service { sdl }`."""

import asyncio
from collections.abc import Mapping

from graphql import get_introspection_query

from core.errors import UnavailableError
from gateway.subgraphs.protocol import Caller, Json, SubgraphUnavailableError
from gateway.subgraphs.remote import RemoteSubgraph

_TIMEOUT_SECONDS = 30


def introspect(url: str) -> Json:
    # Older servers reject the newer introspection fields, so the queries go from newest to oldest. The newer
    # fields matter: without them, a deprecated argument would appear to have been removed.
    queries = [
        get_introspection_query(directive_is_repeatable=True, input_value_deprecation=True, one_of=True),
        get_introspection_query(directive_is_repeatable=True, input_value_deprecation=True),
        get_introspection_query(),
    ]
    return asyncio.run(_first_successful(url, queries, {}))


def subgraph_sdl(url: str, headers: Mapping[str, str]) -> str:
    match asyncio.run(_first_successful(url, ["{ _service { sdl } }"], headers)):
        case {"_service": {"sdl": str(sdl)}}:
            return sdl
    raise UnavailableError(f"{url} did not return `_service {{ sdl }}`; is it a federated subgraph?")


async def _first_successful(url: str, queries: list[str], headers: Mapping[str, str]) -> Json:
    """Returns the `data` of the first query that the server answers without errors."""
    server = RemoteSubgraph(url, timeout=_TIMEOUT_SECONDS)
    try:
        for query in queries:
            try:
                response = await server.fetch(query, {}, Caller(headers=dict(headers)), mutation=False)
            except SubgraphUnavailableError as error:
                url_and_reason = str(error)
                # If the server is unreachable, the other queries would fail too.
                if isinstance(error.__cause__, OSError):
                    break
                continue
            match response:
                case {"errors": [{"message": message}, *_]} | {"errors": [message, *_]}:
                    url_and_reason = f"{url}: {message}"
                case _:
                    return dict(response["data"])
    finally:
        await server.close()
    raise UnavailableError(f"could not get the schema from {url_and_reason}")
