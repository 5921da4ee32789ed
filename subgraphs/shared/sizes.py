"""`@listSize` and `@rangeSize`, from which the gateway estimates an operation's cost."""

import strawberry
from strawberry import UNSET
from strawberry.federation.schema_directives import ListSize
from strawberry.schema_directive import Location

from core.clock import SECOND, Millis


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
    when_argument: str | None = UNSET
    equals: str | None = UNSET


def by_range(step: Millis, at_most: int, when: tuple[str, str] = (UNSET, UNSET)) -> RangeSize:
    """Declares a list with one item for each `step` between the `from` and `to` arguments.

    With `when`, an argument's name and value, the declaration applies only if the argument has that value.
    """
    return RangeSize(
        start_argument="from",
        end_argument="to",
        step_seconds=step // SECOND,
        max_size=at_most,
        when_argument=when[0],
        equals=when[1],
    )


def about(size: int) -> ListSize:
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
