"""Demand control: the limits on the size, cost and running time of one request.

Each limit is checked before or during the phase that it protects, such as parsing, planning or execution.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

from core.settings import Settings
from core.settings.fields import PREFIX
from gateway.errors import ErrorCode, RequestError


def _default(name: str) -> int:
    return int(Settings.model_fields[f"max_{name}"].default)


@dataclass(frozen=True, slots=True)
class Limits:
    """The limits on one request. Each field corresponds to the setting `max_<field>`."""

    body_bytes: int = _default("body_bytes")
    query_length: int = _default("query_length")
    """In characters."""
    tokens: int = _default("tokens")
    """The document's lexical tokens."""
    depth: int = _default("depth")
    aliases: int = _default("aliases")
    fields: int = _default("fields")
    variable_values: int = _default("variable_values")
    cost: int = _default("cost")
    """An estimate, made before the query runs, of the number of objects in its response."""
    planning_work: int = _default("planning_work")
    """The steps to validate the query, and separately to plan it. A step visits about one field."""
    work: int = _default("work")
    """The work that the query does while it runs, in units of about one microsecond of CPU time."""
    answer_bytes: int = _default("answer_bytes")
    """The size of the response."""
    query_seconds: float = _default("query_seconds")

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        limits = cls(**{field.name: getattr(settings, f"max_{field.name}") for field in fields(cls)})
        # `settings.query_seconds` is `max_query_seconds`, except that its default grows with the subgraph
        # timeouts.
        return replace(limits, query_seconds=settings.query_seconds)


DEFAULT_LIMITS = Limits()


def limit_exceeded(name: str, problem: str, advice: str = "Split it into smaller ones") -> RequestError:
    """Returns an error that says which setting to increase. `name` is the limit's field in `Limits`."""
    message = f"{problem}. {advice}, or have {PREFIX}MAX_{name.upper()} raised."
    return RequestError.with_code(ErrorCode.LIMIT_EXCEEDED, message)
