"""Polls the Common Alerting Protocol (CAP) feeds in `BAROGRAPH_CAP_FEEDS` for official warnings.

Each feed is a single CAP document, or an Atom or RSS list of such documents. Each valid message in a document
is published to the event log as a bulletin.
"""

import asyncio
from hashlib import sha256

from yarl import URL

from core.connections import Connections
from core.errors import BadInputError, UnavailableError
from ingest.crawlers.feed import FeedPoll
from ingest.crawlers.parser_runner import ParserRunner
from ingest.parsers.bulletins import ParsedWarning
from ingest.parsers.cap import FeedLink, read_cap, read_cap_feed

ACCEPT = "application/cap+xml, application/atom+xml, application/rss+xml, application/xml, */*;q=0.1"
# These limits apply to each feed in one poll. The remaining documents are fetched in the next poll.
MAX_DOCUMENTS = 200
MAX_FETCH_SECONDS = 45


class Feed:
    """Reads all the configured feeds, and publishes their new warnings.

    By feed id, it remembers the bulletins that it has published, the links that it has fetched, and how often
    each link has failed.
    """

    def __init__(self, connections: Connections) -> None:
        self._settings = connections.settings
        self._parser = ParserRunner()
        self._published_ids: dict[str, set[str]] = {}
        self._fetched_links: dict[str, set[FeedLink]] = {}
        self._failures: dict[str, dict[FeedLink, int]] = {}

    async def read(self, poll: FeedPoll) -> bool:
        """Polls all feeds, and returns whether every one succeeded."""
        feeds = (self._read_feed(poll, URL(url)) for url in self._settings.cap_feeds)
        return all(await asyncio.gather(*feeds))

    async def _read_feed(self, poll: FeedPoll, feed_url: URL) -> bool:
        # A feed is identified by a hash of its URL. The URL may contain a key, so it is never stored or
        # shown.
        feed_id = sha256(str(feed_url).encode()).hexdigest()[:16]
        try:
            body = await poll.fetch(feed_id, str(feed_url), ACCEPT)
            warnings, links = await self._parser.read(read_cap_feed, body, self._settings.warning_languages)
            warnings += await self._fetch_documents(
                poll, feed_id, feed_url, links, fetched := set[FeedLink]()
            )
            poll.errors += [
                f"{feed_url.host}: {warning.errors[0]}"
                for warning in warnings
                if not warning.bulletin and warning.errors
            ]
            bulletins = {warning.bulletin.id: warning.bulletin for warning in warnings if warning.bulletin}
            await poll.publish(
                bulletin
                for id, bulletin in bulletins.items()
                if id not in self._published_ids.get(feed_id, ())
            )
        except (BadInputError, UnavailableError) as error:
            poll.errors.append(f"{feed_url.host}: {error}")
            return False
        self._published_ids[feed_id] = set(bulletins)
        self._fetched_links[feed_id] = (self._fetched_links.get(feed_id, set()) | fetched).intersection(links)
        return True

    async def _fetch_documents(
        self, poll: FeedPoll, feed_id: str, feed_url: URL, links: list[FeedLink], fetched: set[FeedLink]
    ) -> list[ParsedWarning]:
        """Fetches and parses the linked documents that are new, and adds their links to `fetched`."""
        earlier_failures = self._failures.get(feed_id, {})
        failures = self._failures[feed_id] = {
            link: earlier_failures[link] for link in links if link in earlier_failures
        }
        new_links = [
            link for link in dict.fromkeys(links) if link not in self._fetched_links.get(feed_id, ())
        ]
        warnings: list[ParsedWarning] = []
        loop = asyncio.get_running_loop()
        deadline = loop.time() + MAX_FETCH_SECONDS
        # Documents that keep failing are tried last, so that they do not delay new ones.
        for link in sorted(new_links, key=lambda link: failures.get(link, 0))[:MAX_DOCUMENTS]:
            # A response with a `Retry-After` header pauses the whole feed.
            if loop.time() > deadline or poll.is_paused(feed_id):
                break
            try:
                body = await poll.fetch(
                    feed_id, self._resolve_link(feed_url, link.url), ACCEPT, redirects=False
                )
                warnings += await self._parser.read(read_cap, body, self._settings.warning_languages)
                fetched.add(link)
            except BadInputError as error:
                failures[link] = failures.get(link, 0) + 1
                poll.errors.append(f"{feed_url.host}: a linked document failed: {error}")
        return warnings

    def _resolve_link(self, feed_url: URL, link: str) -> str:
        """Resolves a link, and rejects it unless it is on the feed's own host or on a configured host.

        This prevents a feed's author from directing our requests into the server's private network.
        """
        try:
            url = feed_url.join(URL(link))
        except ValueError:
            raise BadInputError(f"{link!r:.80} is not a valid URL") from None
        if url.scheme in ("http", "https"):
            if (url.host, url.explicit_port) == (feed_url.host, feed_url.explicit_port):
                return str(url.with_scheme("https") if feed_url.scheme == "https" else url)
            if url.host_port_subcomponent in self._settings.cap_hosts:
                return str(url)
        raise BadInputError(
            f"the link is to {url.host_port_subcomponent}; add that to BAROGRAPH_CAP_HOSTS to follow it"
        )
