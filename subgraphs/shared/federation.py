"""How each of our subgraphs is built."""

from collections.abc import Iterable

from strawberry.federation import Schema
from strawberry.schema.config import StrawberryConfig

from subgraphs.shared.scalars import SCALARS


def subgraph_schema(
    query: type | None = None,
    mutation: type | None = None,
    subscription: type | None = None,
    types: Iterable[type] = (),
) -> Schema:
    return Schema(
        query=query,
        mutation=mutation,
        subscription=subscription,
        types=types,
        config=StrawberryConfig(scalar_map=SCALARS),
        # This is the newest version that our composition tool supports.
        federation_version="2.9",
    )
