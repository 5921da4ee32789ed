"""Builds a subgraph's schema, with the scalars and directives that all subgraphs use.

The gateway estimates an operation's cost from the `@listSize` and `@rangeSize` directives on list fields.
"""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Any, NewType

import strawberry
from strawberry import UNSET
from strawberry.federation import Schema
from strawberry.federation.schema_directives import ListSize
from strawberry.schema.config import StrawberryConfig
from strawberry.schema_directive import Location
from strawberry.types.scalar import ScalarDefinition

from core.clock import SECOND, Millis, rfc3339, to_millis

# Inside resolvers, a DateTime is a Unix timestamp in milliseconds.
DateTime = NewType("DateTime", int)
# The largest GraphQL Int. Counts are capped at it, because one larger value would null its whole list.
MAX_INT = 2**31 - 1


def _parse_timestamp(text: object) -> int:
    try:
        parsed = datetime.fromisoformat(text.upper()) if isinstance(text, str) else None
    except ValueError:
        parsed = None
    if parsed is None or parsed.tzinfo is None:
        raise ValueError("give a time with its offset, such as 2026-03-01T12:00:00Z")
    return to_millis(parsed)


def _parse_date(text: Any) -> date:
    try:
        return date.fromisoformat(text)
    except (TypeError, ValueError):
        raise ValueError("give a day as YYYY-MM-DD") from None


SCALARS: dict[object, ScalarDefinition] = {
    DateTime: strawberry.scalar(
        name="DateTime",
        description="An RFC 3339 timestamp. Inputs may have any UTC offset, and outputs are in UTC.",
        serialize=rfc3339,
        parse_value=_parse_timestamp,
    ),
    date: strawberry.scalar(
        name="Date",
        description="A calendar day, YYYY-MM-DD, in the location's own time zone.",
        serialize=date.isoformat,
        parse_value=_parse_date,
    ),
}


@strawberry.federation.schema_directive(
    locations=[Location.FIELD_DEFINITION],
    repeatable=True,
    compose=True,
    # Federation's `@link` identifies a directive by a URL. The URL is never fetched.
    import_url="https://barograph.invalid/rangeSize/v0.1",
)
class RangeSize:
    """Tells the gateway's cost estimate that a list has one item for each step of a time range."""

    start_argument: str
    end_argument: str
    step_seconds: int
    max_size: int
    # If these two are set, the directive applies only when that argument has that value.
    when_argument: str | None = UNSET
    equals: str | None = UNSET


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


def assumed_size(size: int) -> ListSize:
    """Declares the typical length of a list whose length does not depend on an argument."""
    return ListSize(
        assumed_size=size, slicing_arguments=UNSET, sized_fields=UNSET, require_one_slicing_argument=UNSET
    )


def sliced_by(argument: str, *sized_fields: str) -> ListSize:
    """Declares that an argument gives the length of a list or, for a connection, of its `sized_fields`."""
    return ListSize(
        assumed_size=UNSET,
        slicing_arguments=[argument],
        sized_fields=list(sized_fields) or UNSET,
        require_one_slicing_argument=UNSET,
    )


def sized_by_range(step: Millis, at_most: int, when: tuple[str, str] = (UNSET, UNSET)) -> RangeSize:
    """Declares a list with one item for each `step` between the `from` and `to` arguments.

    With `when`, an argument's name and value, the declaration applies only if the argument has that value.
    """
    when_argument, equals = when
    return RangeSize(
        start_argument="from",
        end_argument="to",
        step_seconds=step // SECOND,
        max_size=at_most,
        when_argument=when_argument,
        equals=equals,
    )
