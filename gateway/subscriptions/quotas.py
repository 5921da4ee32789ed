"""Limits how many connections or subscriptions are open in this process, for each caller and in total."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from core.rates.rate import parse_rate
from core.settings import Settings
from gateway.errors import ErrorCode, RequestError


class ConcurrencyQuota:
    def __init__(self, resource: str, per_caller: int | None, max_total: int) -> None:
        self._resource = resource
        self._per_caller = per_caller
        self._max_total = max_total
        self.max_per_caller = per_caller or max_total
        self._open: Counter[str] = Counter()
        self._total = 0

    @classmethod
    def from_settings(cls, resource: str, settings: Settings) -> Self:
        """Reads the limits for `resource`, which is "connections" or "subscriptions".

        An anonymous caller is identified by its IP address. If the anonymous rate limit is off, that address
        may be a proxy for many clients. The per-caller limit then applies only if it was set explicitly.
        """
        per_caller_setting = f"max_{resource}_per_caller"
        is_limited = per_caller_setting in settings.model_fields_set or bool(
            parse_rate(settings.rate_limit_anonymous)
        )
        return cls(
            resource,
            getattr(settings, per_caller_setting) if is_limited else None,
            getattr(settings, f"max_{resource}"),
        )

    @contextmanager
    def hold(self, caller: str) -> Iterator[None]:
        """Counts one open resource while the block runs. Raises RequestError if a limit has been reached."""
        resource, setting = self._resource, f"BAROGRAPH_MAX_{self._resource.upper()}"
        if self._per_caller is not None and self._open[caller] >= self._per_caller:
            message = (
                f"You have {self._per_caller:,} {resource} open, which is the limit ({setting}_PER_CALLER). "
                "Close one."
            )
            raise RequestError.with_code(ErrorCode.LIMIT_EXCEEDED, message)
        if self._total >= self._max_total:
            message = (
                f"This server has {self._max_total:,} {resource} open, which is the limit ({setting}). "
                "Try later."
            )
            raise RequestError.with_code(ErrorCode.LIMIT_EXCEEDED, message)
        self._open[caller] += 1
        self._total += 1
        try:
            yield
        finally:
            self._total -= 1
            self._open[caller] -= 1
            if not self._open[caller]:
                del self._open[caller]
