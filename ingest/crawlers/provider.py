"""The building blocks for a weather provider's crawler.

`Provider` describes how to request the provider's data. `Publisher` is the usual response handler, which
appends the parsed readings and forecasts to the event log.
"""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus

import aiohttp
from cachetools import TTLCache
from sqlalchemy import Connection

from core.clock import SECOND, Millis
from core.connections import Connections
from core.errors import BadInputError
from core.runtime.tasks import retry_until_available
from core.settings.providers import MAX_LARGEST, Quota
from core.weather.forecasts import Forecast
from core.weather.topics import READINGS, WeatherEvent, by_location
from ingest.crawlers.client import Response, fetch_url, redact
from ingest.crawlers.parser_runner import ParserRunner
from ingest.parsers.forecasts import ParsedResponse
from stores.demand import Subject
from stores.locations import Location

# This timeout is longer than that for stations' readings, because no client waits for a crawler and its
# batches are larger.
APPEND_TIMEOUT_SECONDS = 20
# This is shorter than a crawler's timeout, because the fallback is only tried once a request has failed.
ON_DEMAND_TIMEOUT_SECONDS = 8.0
# An unchanged forecast is stored again after this long, so that its issue time shows that it is current.
REPEAT_AFTER_SECONDS = 6 * 3600

ResponseHandler = Callable[[bytes, Sequence[Location], Millis], Awaitable[Sequence[str]]]
"""Stores a response, and returns messages about the parts of it that were left out.

Its arguments are the body, the requested locations and the time of arrival. If it raises UnavailableError, it
is called again with the same response.
"""

logger = logging.getLogger(__name__)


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
    handle_response: ResponseHandler
    subject: Subject = Subject.FORECAST
    """What the provider supplies."""
    handle_on_demand: ResponseHandler | None = None
    """Replaces `handle_response` for a request that is made on demand."""
    quota_of: str | None = None
    """The name of the provider whose quotas this one shares."""
    max_in_flight: int = 16
    """The most concurrent requests. It also limits the responses in memory while the event log is slow."""
    batch_size: int = 1
    """The most locations in one request."""
    calls_per_location: float = 0
    """How many calls each location counts as against the quotas. With 0, each request counts as one call."""
    covers: Callable[[Location], bool] = lambda _: True
    """Returns whether the provider has data for a location."""
    substitutes: Callable[[Connection, list[Location]], list[Location]] = lambda _, locations: locations
    """Returns the locations to request in place of the configured ones, such as the airports near them."""
    includes_user_locations: bool = False
    """Also crawl all locations that users have saved or subscribed to, in addition to the configured ones."""
    check_response: Callable[[Response], Response] = lambda response: response
    """Reinterprets a response to which this provider gives a special meaning."""
    secret: str = ""
    """The API key, which is removed from logs and error messages."""

    def calls(self, batch_size: int) -> float:
        """Returns how many calls a request for this many locations counts as against the quotas."""
        return max(1, batch_size * self.calls_per_location)

    def largest_batch(self, calls: float) -> int:
        """Returns how many locations a request of at most this many calls can have. It is at least one."""
        return next((size for size in range(self.batch_size, 1, -1) if self.calls(size) <= calls), 1)

    async def fetch(
        self,
        session: aiohttp.ClientSession,
        locations: Sequence[Location],
        now: Millis,
        headers: Mapping[str, str] = {},
        *,
        on_demand: bool = False,
    ) -> tuple[Response, Millis]:
        """Requests the locations and stores the data. Returns the response, and the time of its arrival.

        A response that cannot be used has an `error`, which is safe to log.
        """
        started_at = time.monotonic()
        seconds = ON_DEMAND_TIMEOUT_SECONDS if on_demand else None
        response = await fetch_url(session, *self.request(locations), headers, now, seconds=seconds)
        now += int((time.monotonic() - started_at) * SECOND)
        response = self.check_response(response)
        error = response.error
        if not error and response.status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED):
            handle = (self.handle_on_demand if on_demand else None) or self.handle_response
            error = await self._store(partial(handle, response.body, locations, now))
        return replace(response, error=error and redact(error, self.secret)), now

    async def _store(self, handle: Callable[[], Awaitable[Sequence[str]]]) -> str | None:
        """Runs a response's handler. Returns an error message if the response is unusable."""
        try:
            errors = await retry_until_available(self.name, handle)
        except BadInputError as error:
            return str(error)
        except Exception as error:
            logger.exception("%s: a response could not be handled", self.name)
            return f"the response could not be handled ({type(error).__name__})"
        if errors:
            logger.info(
                "%s: a response has %d errors; the first: %s",
                self.name,
                len(errors),
                redact(errors[0], self.secret),
            )
        return None


class Publisher:
    """Parses a provider's responses, and appends the resulting events to the log."""

    def __init__(
        self,
        connections: Connections,
        parse: Callable[[bytes, Sequence[Location], Millis], ParsedResponse],
        split: Callable[[bytes], list[bytes]] | None = None,
        *,
        skips_repeats: bool = True,
    ) -> None:
        """`split` divides a response by location, so that other tasks can run between parsing the parts."""
        self._log = connections.log
        self._parse = parse
        self._parser = ParserRunner()
        self._split = split
        self._skips_repeats = skips_repeats
        self._last_forecast_hashes: TTLCache[str, int] = TTLCache(MAX_LARGEST, REPEAT_AFTER_SECONDS)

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
        if self._skips_repeats:
            self._last_forecast_hashes.update(
                {event.location: _content_hash(event) for event in new_events if isinstance(event, Forecast)}
            )
        return parsed.errors

    def _is_repeat(self, event: WeatherEvent) -> bool:
        return isinstance(event, Forecast) and self._last_forecast_hashes.get(
            event.location
        ) == _content_hash(event)


def _content_hash(forecast: Forecast) -> int:
    return hash((forecast.packed_steps, forecast.packed_days))
