"""A set of instants, kept as stretches from a start up to, but without, an end."""

from core.clock import Millis


class Stretches:
    """A set of timestamps, stored as disjoint half-open intervals."""

    def __init__(self) -> None:
        self._intervals: list[tuple[Millis, Millis]] = []

    def add(self, start: Millis, end: Millis) -> bool:
        """Adds the interval, and returns whether the set grew."""
        if start >= end or any(first <= start and end <= last for first, last in self._intervals):
            return False
        touching = [(first, last) for first, last in self._intervals if first <= end and start <= last]
        starts, ends = zip((start, end), *touching, strict=True)
        self._intervals = [interval for interval in self._intervals if interval not in touching] + [
            (min(starts), max(ends))
        ]
        return True

    def overlaps(self, start: Millis, end: Millis) -> bool:
        return any(max(first, start) < min(last, end) for first, last in self._intervals)
