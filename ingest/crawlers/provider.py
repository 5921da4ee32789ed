"""The building blocks for a weather provider's crawler.

`Provider` describes how to request the provider's data. `Publisher` is the usual response handler, which
appends the parsed readings and forecasts to the event log.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from core.clock import Millis
from core.connections import Connections
from core.errors import BadInputError
from core.settings.providers import Quota
from core.weather.forecasts import Forecast
from core.weather.topics import READINGS, WeatherEvent, by_location
from ingest.crawlers.parser_runner import ParserRunner
from ingest.parsers.forecasts import ParsedResponse
from stores.locations import Location

# This timeout is longer than that for stations' readings, because no client waits for a crawler and its
# batches are larger.
APPEND_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Provider:
    """Describes how to request one provider's data, and how to handle its responses."""

    name: str
    interval: Millis
    """How often each location should be refreshed."""
    quotas: tuple[Quota, ...]
    """The provider's limits on the number of calls in a period."""
    request: Callable[[Sequence[Location]], tuple[str, Mapping[str, str]]]
    """Returns the URL and the query parameters for a batch of locations."""
    handle_response: Callable[[bytes, Sequence[Location], Millis], Awaitable[Sequence[str]]]
    """Stores a response, and returns messages about the parts of it that were left out.

    Its arguments are the body, the requested locations and the time of arrival. If it raises
    UnavailableError, it is called again with the same response.
    """
    batch_size: int = 1
    """The most locations in one request."""
    calls_per_location: float = 0
    """How many calls each location counts as against the quotas. With 0, each request counts as one call."""
    covers: Callable[[Location], bool] = lambda _: True
    """Returns whether the provider has data for a location."""
    includes_user_locations: bool = False
    """Also crawl all locations that users have saved or subscribed to, in addition to the configured ones."""
    not_found_is_ok: bool = False
    """A 404 response means that the location is outside the provider's coverage, and is not a failure."""
    secret: str = ""
    """The API key, which is removed from logs and error messages."""

    def calls(self, batch_size: int) -> float:
        """Returns how many calls a request for this many locations counts as against the quotas."""
        return max(1, batch_size * self.calls_per_location)


class Publisher:
    """Parses a provider's responses, and appends the resulting events to the log."""

    def __init__(
        self,
        connections: Connections,
        parse: Callable[[bytes, Sequence[Location], Millis], ParsedResponse],
        split: Callable[[bytes], list[bytes]] | None = None,
    ) -> None:
        """`split` divides a response by location, so that other tasks can run between parsing the parts."""
        self._log = connections.log
        self._parse = parse
        self._parser = ParserRunner()
        self._split = split
        self._last_forecast_hashes: dict[str, int] = {}

    async def handle_response(
        self, body: bytes, locations: Sequence[Location], received_at: Millis
    ) -> list[str]:
        if self._split and len(parts := self._split(body)) == len(locations):
            parsed = ParsedResponse()
            for part, location in zip(parts, locations, strict=True):
                parsed_part = await self._parser.read(self._parse, part, [location], received_at)
                parsed.events += parsed_part.events
                parsed.errors += parsed_part.errors
        else:
            parsed = await self._parser.read(self._parse, body, locations, received_at)
        if parsed.errors and not parsed.events:
            raise BadInputError(parsed.errors[0])
        # Weather models run only every few hours, so most forecasts repeat the previous one and would only
        # fill the database.
        if new_events := [event for event in parsed.events if not self._is_repeat(event)]:
            await self._log.append(by_location(READINGS, new_events), APPEND_TIMEOUT_SECONDS)
            self._last_forecast_hashes |= {
                event.location: _content_hash(event) for event in new_events if isinstance(event, Forecast)
            }
        return parsed.errors

    def _is_repeat(self, event: WeatherEvent) -> bool:
        return isinstance(event, Forecast) and self._last_forecast_hashes.get(
            event.location
        ) == _content_hash(event)


def _content_hash(forecast: Forecast) -> int:
    return hash((forecast.packed_steps, forecast.packed_days))
