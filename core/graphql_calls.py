"""What a GraphQL call is made of, for the gateway and the subgraphs alike."""

from collections.abc import Mapping
from typing import Any

import msgspec

from core.identity import Identity

Json = dict[str, Any]


class Caller(msgspec.Struct, frozen=True):
    """What the gateway passes to a subgraph about the client on whose behalf it fetches."""

    headers: Mapping[str, str] = {}
    """The client's request headers that the gateway forwards."""
    identity: Identity | None = None
    """None for an anonymous client."""
