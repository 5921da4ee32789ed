"""Keeps memory bounded while something further on is slow."""

from core.errors import UnavailableError


class Budget:
    """Counts the bytes that are in use, and rejects a reservation that would exceed the limit."""

    def __init__(self, name: str, limit: int) -> None:
        self._name = name
        self._limit = limit
        self._used = 0

    def take(self, size: int) -> None:
        if self._used + size > self._limit:
            raise UnavailableError(f"{self._name} would take more than {self._limit:,} bytes")
        self._used += size

    def give_back(self, size: int) -> None:
        self._used -= size
