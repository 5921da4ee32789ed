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

# Nobody waits for a crawler, and a batch is larger than a station's request.
APPEND_SECONDS = 20


class Publisher:
    def __init__(
        self,
        connections: Connections,
        read: Callable[[bytes, Sequence[Location], Millis], Reply],
        split: Callable[[bytes], list[bytes]] | None = None,
    ) -> None:
        """`split` gives each location's part of a reply, so that the event loop can turn between them."""
        self._log = connections.log
        self._read = read
        self._reader = ReplyReader()
        self._split = split
        self._last_sent: dict[str, int] = {}

    async def take(self, body: bytes, places: Sequence[Location], received_at: Millis) -> list[str]:
        if self._split and len(parts := self._split(body)) == len(places):
            reply = Reply()
            for part, place in zip(parts, places, strict=True):
                one = await self._reader.read(self._read, part, [place], received_at)
                reply.events += one.events
                reply.faults += one.faults
        else:
            reply = await self._reader.read(self._read, body, places, received_at)
        if reply.faults and not reply.events:
            raise BadInputError(reply.faults[0])
        # Models run every few hours, so most replies repeat the last, and would only fill the database.
        if news := [event for event in reply.events if not self._repeats(event)]:
            await self._log.append(by_location(READINGS, news), APPEND_SECONDS)
            self._last_sent |= {event.location: _gist(event) for event in news if isinstance(event, Forecast)}
        return reply.faults

    def _repeats(self, event: WeatherEvent) -> bool:
        return isinstance(event, Forecast) and self._last_sent.get(event.location) == _gist(event)


def _gist(forecast: Forecast) -> int:
    return hash((forecast.packed_steps, forecast.packed_days))
