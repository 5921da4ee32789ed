"""Whose things a route under `/v1/users/{id}` is about."""

from typing import Annotated

from fastapi import Depends, Path

from barograph.rest.graph import Graph
from core.identity import USER_PREFIX
from gateway.errors import Code, RequestError

ME = "me"


async def _readable_user(
    graph: Graph, id: Annotated[str, Path(description="A user's id, or `me` for the caller.", examples=[ME])]
) -> str:
    # The user subgraph also rejects these callers, but only if the requested user exists.
    if (identity := graph.identity) is None:
        raise RequestError.of(Code.UNAUTHENTICATED, "Sign in, or send `Authorization: Bearer TOKEN`.")
    if id == ME or identity.id in (id, USER_PREFIX + id):
        return ME
    if not identity.is_operator:
        raise RequestError.of(Code.FORBIDDEN, "That is another user; give `me` for yourself.")
    return id


Readable = Annotated[str, Depends(_readable_user)]
"""The user whose data the caller may read: `ME`, or another user's id if the caller is an operator."""


async def _require_owner(user: Readable) -> None:
    # Mutations always act on the caller, so this request would change the operator's own account.
    if user != ME:
        raise RequestError.of(Code.FORBIDDEN, "An operator may read another user's data, but not change it.")


OWNER_ONLY = [Depends(_require_owner)]
"""The `dependencies` of a route that changes data. They allow only the user named in the path."""
