"""Lets a field cost nothing unless the query selects it."""

from collections.abc import Set

COMPUTED_ATTRIBUTE = {"computed_attribute": True}
"""The `metadata` of a scalar field whose resolver is not async and takes only `self`.

The executor reads such a field as quickly as a plain attribute (see `subgraphs.hosting.rows`).
"""


def may_select(context: object, fields: Set[str]) -> bool:
    """Returns False if the query is known to select none of the fields, each written as `Type.field`."""
    selected: Set[str] | None = getattr(context, "selected_fields", None)
    return selected is None or not fields.isdisjoint(selected)
