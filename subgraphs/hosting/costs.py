"""The cost of each step of executing an operation, which is charged to the request's work (CPU) budget.

A unit of work is about one microsecond. These costs apply whether an operation runs on Barograph's own fast
executor or falls back to Strawberry's standard one.
"""

from collections.abc import Iterable

from core import work
from core.http.graphql import Json

FIELD_WORK = 12
AWAITED_FIELD_WORK = 80
"""Added for a field whose value has to be awaited."""
ARGUMENT_WORK = 10
"""For each argument value, including the values nested in lists and input objects."""
ARGUMENT_CHARACTERS_PER_WORK = 10
LIST_ITEM_WORK = 6
ERROR_WORK = 60
OUTPUT_CHARACTERS_PER_WORK = 60
"""For response keys and string values. Aliases can repeat a long text cheaply, but every copy is encoded."""


def work_of_arguments(arguments: Iterable[object]) -> int:
    values, characters = list(arguments), 0
    # The list grows during the loop, so nested values are counted too.
    for value in values:
        if isinstance(value, list | dict):
            values += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str):
            characters += len(value)
    return ARGUMENT_WORK * len(values) + characters // ARGUMENT_CHARACTERS_PER_WORK


def with_reported_work(response: Json, budget: work.Budget) -> Json:
    """Adds `extensions.work` unless the amount is small. The gateway charges it to the client's request."""
    if budget.spent > work.SMALL_REQUEST_UNITS:
        response["extensions"] = {"work": budget.spent}
    return response
