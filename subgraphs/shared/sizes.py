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
    # A link needs a URL to name the directive. Nothing fetches it.
    import_url="https://barograph.invalid/rangeSize/v0.1",
)
class RangeSize:
    start_argument: str
    end_argument: str
    step_seconds: int
    max_size: int
    when_argument: str | None = UNSET
    equals: str | None = UNSET


def by_range(step: Millis, at_most: int, when: tuple[str, str] = (UNSET, UNSET)) -> RangeSize:
    """For a list with an item for each step between `from` and `to`. `when` is an argument and its value."""
    return RangeSize(
        start_argument="from",
        end_argument="to",
        step_seconds=step // SECOND,
        max_size=at_most,
        when_argument=when[0],
        equals=when[1],
    )


def about(size: int) -> ListSize:
    """For a list whose length no argument gives."""
    return ListSize(
        assumed_size=size, slicing_arguments=UNSET, sized_fields=UNSET, require_one_slicing_argument=UNSET
    )


def sliced_by(argument: str, *sized_fields: str) -> ListSize:
    """For a list as long as an argument says, or a connection whose `sized_fields` are."""
    return ListSize(
        assumed_size=UNSET,
        slicing_arguments=[argument],
        sized_fields=list(sized_fields) or UNSET,
        require_one_slicing_argument=UNSET,
    )
