"""Polls a provider of official warnings, and records its status.

Unlike a forecast provider, such a provider returns all its warnings at once, not location by location. It has
one or more feeds (URLs).
"""

import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
from sqlalchemy import Connection

from core.clock import SECOND, Millis
from core.connections import Connections
from core.errors import BadInputError
from core.weather.warnings.bulletins import WarningEvent, append_warning_events
from ingest.crawlers.client import fetch_url, one_line, open_session
from ingest.crawlers.crawler import INTERVALS_UNTIL_STALE
from ingest.crawlers.provider import APPEND_TIMEOUT_SECONDS
from ingest.parsers.bulletins import MAX_DOCUMENT_BYTES, ParsedWarning
from stores import providers
from stores.alerts import zone_names
from stores.providers import CrawlState, RateState

logger = logging.getLogger(__name__)


class Download(NamedTuple):
    body: bytes | None
    """None if the document has not changed."""
    validators: Mapping[str, str]
    """The request headers that ask for the document only if it has changed since this download."""


class FeedPoll:
    """The state of one poll.

    A feed that responded with `Retry-After` is paused for that long. Each pause is stored as a `CrawlState`
    under the feed's id, with the pause's end as `due_at`, so it survives a restart.
    """

    def __init__(
        self,
        connections: Connections,
        session: aiohttp.ClientSession,
        pauses: dict[str, CrawlState],
        now: Millis,
    ) -> None:
        self.now = now
        self.pauses = pauses
        self.errors: list[str] = []
        self._log = connections.log
        self._database = connections.database
        self._session = session

    def is_paused(self, feed_id: str) -> bool:
        return feed_id in self.pauses and self.pauses[feed_id].due_at > self.now

    async def fetch(
        self, feed_id: str, url: str, accept: str, validators: Mapping[str, str], *, redirects: bool = True
    ) -> Download:
        """`validators` are those of the last download whose warnings were published, if there was one."""
        if self.is_paused(feed_id):
            raise BadInputError("the feed sent Retry-After, so it is paused")
        response = await fetch_url(
            self._session, url, {}, {"Accept": accept, **validators}, self.now, MAX_DOCUMENT_BYTES, redirects
        )
        if response.retry_after:
            self.pauses[feed_id] = CrawlState(feed_id, self.now + response.retry_after)
        if response.error:
            raise BadInputError(response.error)
        if response.status == HTTPStatus.NOT_MODIFIED:
            if not validators:
                raise BadInputError("HTTP 304 in response to a request that was not conditional")
            return Download(None, validators)
        headers = {
            "If-None-Match": response.etag,
            "If-Modified-Since": None if response.just_modified else response.last_modified,
        }
        return Download(response.body, {name: value for name, value in headers.items() if value})

    async def learn_zone_names(self, warnings: Iterable[ParsedWarning]) -> None:
        zones = [zone for warning in warnings for zone in warning.zones]
        await zone_names.learn_in_batches(self._database, zones, self.now)

    async def publish(self, updates: Iterable[WarningEvent]) -> None:
        await append_warning_events(self._log, updates, APPEND_TIMEOUT_SECONDS)


async def poll(
    connections: Connections, name: str, read: Callable[[FeedPoll], Awaitable[bool]], now: Millis
) -> None:
    """Runs one poll of the provider `name`. `read` fetches and publishes the warnings, and returns whether
    every feed succeeded.
    """
    database, settings = connections.database, connections.settings
    # The provider is reported as stale if no poll has succeeded by this time.
    stale_at = now + (1 + INTERVALS_UNTIL_STALE) * settings.warning_interval * SECOND
    _, pauses = await database.read(providers.load_crawl_state, name)
    async with open_session(settings.provider_contact) as session:
        current_poll = FeedPoll(connections, session, pauses, now)
        try:
            succeeded = await read(current_poll)
        except BadInputError as error:
            succeeded = False
            current_poll.errors.append(str(error))
    for message in current_poll.errors[:10]:
        logger.warning("%s: %s", name, one_line(message))

    def record(connection: Connection) -> None:
        providers.register(connection, name, stale_at)
        # Warning providers have no request quota, so their rate-limit state is empty.
        providers.save_crawl_state(connection, name, RateState(), list(current_poll.pauses.values()))
        if succeeded:
            providers.record_success(connection, name, now, stale_at, clear_error=True)
        if current_poll.errors:
            providers.record_failure(connection, name, one_line(current_poll.errors[0]))

    await database.write(record)
