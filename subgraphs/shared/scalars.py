"""The DateTime and Date scalars. In resolvers a DateTime is an instant in milliseconds."""

from datetime import date, datetime
from typing import Any, NewType

import strawberry
from strawberry.types.scalar import ScalarDefinition

from core.clock import rfc3339, to_millis

# Inside resolvers, a DateTime is a Unix timestamp in milliseconds.
DateTime = NewType("DateTime", int)
# The largest GraphQL Int. Counts are capped at it, because one larger value would null the whole list that
# contains it.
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
