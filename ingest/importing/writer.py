"""Hands the events of a file to the log, a few thousand at a time."""

from core.clock import Millis
from core.log.base import EventLog, Topic
from core.weather.events import Reading
from core.weather.forecasts import Forecast
from core.weather.topics import BACKFILL, LIVE_FOR, READINGS, WeatherEvent, by_location
from core.weather.warnings.bulletins import Bulletin, append_news

Importable = Reading | Forecast

CHUNK = 2000
MAX_RECENT = 100_000
# Nobody waits on a file as on a station, so a busy log may take its time.
APPEND_SECONDS = 60.0


class EventWriter:
    def __init__(self, log: EventLog, received_at: Millis) -> None:
        self._log = log
        self._live_from = received_at - LIVE_FOR
        self._old: list[Importable] = []
        self._recent: list[Importable] = []
        self._bulletins: list[Bulletin] = []

    async def add(self, event: Importable | Bulletin) -> None:
        if isinstance(event, Bulletin):
            self._bulletins.append(event)
            return
        # Recent ones are held to the end, because a file may be newest first and they are judged in order.
        (self._recent if event.time >= self._live_from else self._old).append(event)
        if len(self._old) >= CHUNK:
            await self._send(BACKFILL, self._old)
        elif len(self._recent) >= MAX_RECENT:
            await self._send(READINGS, self._recent)

    async def finish(self) -> None:
        """Returns once the log holds everything."""
        await append_news(self._log, self._bulletins, APPEND_SECONDS)
        await self._send(BACKFILL, self._old)
        await self._send(READINGS, self._recent)

    async def _send(self, topic: Topic[WeatherEvent], events: list[Importable]) -> None:
        events.sort(key=lambda event: event.time)
        for start in range(0, len(events), CHUNK):
            await self._log.append(by_location(topic, events[start : start + CHUNK]), APPEND_SECONDS)
        events.clear()
