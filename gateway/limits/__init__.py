"""Demand control: the limits on the size, cost and running time of one request.

Each limit is checked before or during the step that it protects.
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
    tokens: int = _default("tokens")
    depth: int = _default("depth")
    aliases: int = _default("aliases")
    fields: int = _default("fields")
    variable_values: int = _default("variable_values")
    cost: int = _default("cost")
    planning_work: int = _default("planning_work")
    work: int = _default("work")
    answer_bytes: int = _default("answer_bytes")
    query_seconds: float = _default("query_seconds")

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        limits = cls(**{field.name: getattr(settings, f"max_{field.name}") for field in fields(cls)})
        return replace(limits, query_seconds=settings.query_seconds)


DEFAULT_LIMITS = Limits()


def limit_exceeded(name: str, problem: str, advice: str = "Split it into smaller ones") -> RequestError:
    """Returns an error that names the setting to raise. `name` is the limit's field in `Limits`."""
    message = f"{problem}. {advice}, or have {PREFIX}MAX_{name.upper()} raised."
    return RequestError.with_code(ErrorCode.LIMIT_EXCEEDED, message)
