"""Validates the text and number arguments of fields. Each error names the invalid argument."""

from typing import TypeVar

import strawberry

from core.errors import BadInputError

T = TypeVar("T")

MAX_ID_LENGTH = 200


def checked_text(name: str, text: str, max_length: int) -> str:
    if len(text) > max_length:
        raise BadInputError(f"`{name}` is longer than {max_length} characters")
    # Postgres rejects NUL and SQLite accepts it, but the API must respond in the same way on both databases.
    if "\0" in text:
        raise BadInputError(f"`{name}` contains a NUL character")
    return text


def checked_range(name: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise BadInputError(f"`{name}` must be from {lowest:,} to {highest:,}, not {value:,}")


def none_if_unset(value: T | None) -> T | None:
    return None if value is strawberry.UNSET else value
