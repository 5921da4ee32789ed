"""Sends a GraphQL operation to the demo's own server, as one of the demo's users."""

from typing import Any

import aiohttp

from barograph.admin import tokens
from core import clock
from core.connections import Connections
from core.errors import UnavailableError
from gateway.auth.own_tokens import AccessClaims

_TOKEN_TTL_SECONDS = 60


async def execute(
    connections: Connections, session: aiohttp.ClientSession, user: AccessClaims, query: str, **variables: str
) -> Any:
    token = (await tokens.load_keyring(connections)).access_token(user, clock.now(), _TOKEN_TTL_SECONDS)
    body, headers = {"query": query, "variables": variables}, {"Authorization": f"Bearer {token}"}
    try:
        async with session.post("/graphql", json=body, headers=headers) as response:
            result = await response.json()
    except aiohttp.ClientError as error:
        raise UnavailableError(f"the API did not respond: {error}") from error
    if errors := result.get("errors"):
        raise UnavailableError(errors[0]["message"])
    return result["data"]
