"""Polls a source of official warnings, which is asked for everything at once and not for each location."""

import logging
from collections.abc import Awaitable, Callable, Iterable

import aiohttp
from sqlalchemy import Connection

from core.clock import SECOND, Millis
from core.connections import Connections
from core.errors import BadInputError
from core.weather.warnings.bulletins import News, append_news
from ingest.crawlers.answers import ask, one_line, open_session
from ingest.crawlers.crawler import INTERVALS_UNTIL_STALE
from ingest.crawlers.publisher import APPEND_SECONDS
from ingest.readers.bulletins import MAX_BYTES
from stores import providers
from stores.providers import Pace, Visit

logger = logging.getLogger(__name__)


class Round:
    """One poll. A URL that asked for a pause is left alone for that long, also after a restart."""

    def __init__(
        self, connections: Connections, session: aiohttp.ClientSession, pauses: dict[str, Visit], now: Millis
    ) -> None:
        self.now = now
        self.pauses = pauses
        self.errors: list[str] = []
        self._log = connections.log
        self._session = session

    def is_paused(self, source: str) -> bool:
        return source in self.pauses and self.pauses[source].due_at > self.now

    async def fetch(self, source: str, url: str, accept: str, *, redirects: bool = True) -> bytes:
        if self.is_paused(source):
            raise BadInputError("it has asked for a pause")
        answer = await ask(self._session, url, {}, {"Accept": accept}, self.now, MAX_BYTES, redirects)
        if answer.retry_after:
            self.pauses[source] = Visit(source, self.now + answer.retry_after)
        if answer.error:
            raise BadInputError(answer.error)
        return answer.body

    async def publish(self, news: Iterable[News]) -> None:
        await append_news(self._log, news, APPEND_SECONDS)


async def poll(
    connections: Connections, name: str, read: Callable[[Round], Awaitable[bool]], now: Millis
) -> None:
    """`read` says whether every source answered."""
    database, settings = connections.database, connections.settings
    stale_at = now + (1 + INTERVALS_UNTIL_STALE) * settings.warning_interval * SECOND
    _, pauses = await database.read(providers.recall, name)
    async with open_session(settings.provider_contact) as session:
        this = Round(connections, session, pauses, now)
        try:
            answered = await read(this)
        except BadInputError as error:
            answered = False
            this.errors.append(str(error))
    for complaint in this.errors[:10]:
        logger.warning("%s: %s", name, one_line(complaint))

    def record(connection: Connection) -> None:
        providers.expect(connection, name, stale_at)
        providers.remember(connection, name, Pace(), list(this.pauses.values()))
        if answered:
            providers.succeeded(connection, name, now, stale_at, mended=True)
        if this.errors:
            providers.failed(connection, name, one_line(this.errors[0]))

    await database.write(record)
