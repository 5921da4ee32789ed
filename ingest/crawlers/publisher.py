"""Hands a provider's events to the log."""

from collections.abc import Callable, Sequence

from core.clock import Millis
from core.connections import Connections
from core.errors import BadInputError
from core.weather.forecasts import Forecast
from core.weather.topics import READINGS, WeatherEvent, by_location
from ingest.crawlers.reply_reader import ReplyReader
from ingest.readers.replies import Reply
from stores.locations import Location

# This timeout is longer than a station's, because no client waits for a crawler and its batches are larger.
APPEND_SECONDS = 20


class Publisher:
    """Parses a provider's responses, and appends the resulting events to the log."""

    def __init__(
        self,
        connections: Connections,
        parse: Callable[[bytes, Sequence[Location], Millis], Reply],
        split: Callable[[bytes], list[bytes]] | None = None,
    ) -> None:
        """`split` divides a response by location, so that other tasks can run between parsing the parts."""
        self._log = connections.log
        self._parse = parse
        self._parser = ReplyReader()
        self._split = split
        self._last_forecast_hashes: dict[str, int] = {}

    async def take(self, body: bytes, locations: Sequence[Location], received_at: Millis) -> list[str]:
        if self._split and len(parts := self._split(body)) == len(locations):
            parsed = Reply()
            for part, location in zip(parts, locations, strict=True):
                parsed_part = await self._parser.read(self._parse, part, [location], received_at)
                parsed.events += parsed_part.events
                parsed.faults += parsed_part.faults
        else:
            parsed = await self._parser.read(self._parse, body, locations, received_at)
        if parsed.faults and not parsed.events:
            raise BadInputError(parsed.faults[0])
        # Weather models run only every few hours, so most forecasts repeat the previous one and would only
        # fill the database.
        if new_events := [event for event in parsed.events if not self._is_repeat(event)]:
            await self._log.append(by_location(READINGS, new_events), APPEND_SECONDS)
            self._last_forecast_hashes |= {
                event.location: _content_hash(event) for event in new_events if isinstance(event, Forecast)
            }
        return parsed.faults

    def _is_repeat(self, event: WeatherEvent) -> bool:
        return isinstance(event, Forecast) and self._last_forecast_hashes.get(
            event.location
        ) == _content_hash(event)


def _content_hash(forecast: Forecast) -> int:
    return hash((forecast.packed_steps, forecast.packed_days))
