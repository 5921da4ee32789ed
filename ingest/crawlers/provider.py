"""What the crawler needs to know of a provider."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from core.clock import Millis
from core.settings.providers import Quota
from stores.locations import Location


@dataclass(frozen=True)
class Provider:
    """Describes how to request one provider's data, and how to handle its responses."""

    name: str
    every: Millis
    """How often each location should be refreshed."""
    quotas: tuple[Quota, ...]
    request: Callable[[Sequence[Location]], tuple[str, Mapping[str, str]]]
    """Returns the URL and the query parameters for a batch of locations."""
    take: Callable[[bytes, Sequence[Location], Millis], Awaitable[Sequence[str]]]
    """Stores a response, and returns messages about what it left out.

    If it raises UnavailableError, it is called again with the same response.
    """
    batch_size: int = 1
    calls_per_location: float = 0
    """How many calls each location counts as against the quotas. With 0, each request counts as one call."""
    covers: Callable[[Location], bool] = lambda _: True
    """Returns whether the provider has data for a location."""
    warns: bool = False
    """Also crawl all locations that users have saved or subscribed to, whatever the operator has listed."""
    may_not_know: bool = False
    """A 404 response means that the location is outside the provider's coverage, and is not a failure."""
    secret: str = ""
    """The API key, which is removed from logs and error messages."""

    def calls(self, batch_size: int) -> float:
        """Returns how many calls a request for this many locations counts as against the quotas."""
        return max(1, batch_size * self.calls_per_location)
