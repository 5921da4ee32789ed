"""The operator's CAP feeds: each a CAP document, or an Atom or RSS list of them."""

import asyncio
from hashlib import sha256

from yarl import URL

from core.connections import Connections
from core.errors import BadInputError, UnavailableError
from ingest.crawlers.feed import Round
from ingest.crawlers.reply_reader import ReplyReader
from ingest.readers.bulletins import Found
from ingest.readers.cap import read_cap, read_cap_feed
from ingest.readers.cap.index import Link

ACCEPT = "application/cap+xml, application/atom+xml, application/rss+xml, application/xml, */*;q=0.1"
# For each feed in one round. The rest wait for the next.
MAX_DOCUMENTS = 200
FETCHING_SECONDS = 45


class Feed:
    def __init__(self, connections: Connections) -> None:
        self._settings = connections.settings
        self._reader = ReplyReader()
        self._sent: dict[str, set[str]] = {}
        self._read: dict[str, set[Link]] = {}
        self._failures: dict[str, dict[Link, int]] = {}

    async def read(self, this: Round) -> bool:
        feeds = (self._read_feed(this, URL(url)) for url in self._settings.cap_feeds)
        return all(await asyncio.gather(*feeds))

    async def _read_feed(self, this: Round, feed: URL) -> bool:
        # A URL may hold a key, so it is neither stored nor shown.
        source = sha256(str(feed).encode()).hexdigest()[:16]
        try:
            body = await this.fetch(source, str(feed), ACCEPT)
            found, links = await self._reader.read(read_cap_feed, body, self._settings.warning_languages)
            found += await self._follow(this, source, feed, links, read := set[Link]())
            this.errors += [
                f"{feed.host}: {one.faults[0]}" for one in found if not one.bulletin and one.faults
            ]
            bulletins = {one.bulletin.id: one.bulletin for one in found if one.bulletin}
            await this.publish(one for id, one in bulletins.items() if id not in self._sent.get(source, ()))
        except (BadInputError, UnavailableError) as error:
            this.errors.append(f"{feed.host}: {error}")
            return False
        self._sent[source] = set(bulletins)
        self._read[source] = (self._read.get(source, set()) | read).intersection(links)
        return True

    async def _follow(
        self, this: Round, source: str, feed: URL, links: list[Link], read: set[Link]
    ) -> list[Found]:
        before = self._failures.get(source, {})
        failures = self._failures[source] = {link: before[link] for link in links if link in before}
        unread = [link for link in dict.fromkeys(links) if link not in self._read.get(source, ())]
        found: list[Found] = []
        loop = asyncio.get_running_loop()
        deadline = loop.time() + FETCHING_SECONDS
        # Those that keep failing go last, so that they hold up no new one.
        for link in sorted(unread, key=lambda link: failures.get(link, 0))[:MAX_DOCUMENTS]:
            if loop.time() > deadline or this.is_paused(source):
                break
            try:
                body = await this.fetch(source, self._allowed(feed, link.url), ACCEPT, redirects=False)
                found += await self._reader.read(read_cap, body, self._settings.warning_languages)
                read.add(link)
            except BadInputError as error:
                failures[link] = failures.get(link, 0) + 1
                this.errors.append(f"{feed.host}: a listed document: {error}")
        return found

    def _allowed(self, feed: URL, link: str) -> str:
        """A feed's author must not be able to point us at the operator's own network."""
        try:
            url = feed.join(URL(link))
        except ValueError:
            raise BadInputError(f"{link!r:.80} is no URL") from None
        if url.scheme in ("http", "https"):
            if (url.host, url.explicit_port) == (feed.host, feed.explicit_port):
                return str(url.with_scheme("https") if feed.scheme == "https" else url)
            if url.host_port_subcomponent in self._settings.cap_hosts:
                return str(url)
        raise BadInputError(
            f"it is at {url.host_port_subcomponent}; add that to BAROGRAPH_CAP_HOSTS to follow it"
        )
