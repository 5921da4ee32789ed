"""Polls the Common Alerting Protocol (CAP) feeds in `BAROGRAPH_CAP_FEEDS` for official warnings.

Each feed is a single CAP document, or an Atom or RSS list of such documents. Each valid message in a document
is published to the event log as a bulletin.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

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


class _Document(NamedTuple):
    """A linked document whose warnings have been published."""

    versions: frozenset[str]
    """The versions of the entries that linked to it when it was fetched."""
    validators: Mapping[str, str]


@dataclass
class _FeedState:
    """What is remembered of one feed between polls. Documents are keyed by their URL."""

    validators: Mapping[str, str] = field(default_factory=dict)
    links: list[FeedLink] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """The errors in the feed itself, which last until it changes."""
    published_ids: set[str] = field(default_factory=set)
    documents: dict[str, _Document] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    """How often fetching each document has failed."""


class Feed:
    """Reads all the configured feeds, and publishes their new warnings."""

    def __init__(self, connections: Connections) -> None:
        self._settings = connections.settings
        self._parser = ParserRunner()
        self._states: defaultdict[str, _FeedState] = defaultdict(_FeedState)

    async def read(self, poll: FeedPoll) -> bool:
        """Polls all feeds, and returns whether every one succeeded."""
        feeds = (self._read_feed(poll, URL(url)) for url in self._settings.cap_feeds)
        return all(await asyncio.gather(*feeds))

    async def _read_feed(self, poll: FeedPoll, feed_url: URL) -> bool:
        # A feed is identified by a hash of its URL. The URL may contain a key, so it is never stored or
        # shown.
        feed_id = sha256(str(feed_url).encode()).hexdigest()[:16]
        state = self._states[feed_id]
        inline: list[ParsedWarning] = []
        try:
            body, validators = await poll.fetch(feed_id, str(feed_url), ACCEPT, state.validators)
            if body is not None:
                # Until the warnings are published, the next poll must download the feed whatever its content.
                state.validators = {}
                inline, state.links = await self._parser.read(
                    read_cap_feed, body, self._settings.warning_languages
                )
                state.errors = _errors_of(feed_url, inline)
            linked, documents = await self._fetch_documents(poll, feed_id, feed_url)
            poll.errors += state.errors + _errors_of(feed_url, linked)
            by_id = {warning.bulletin.id: warning for warning in inline + linked if warning.bulletin}
            new = [warning for id, warning in by_id.items() if id not in state.published_ids]
            await poll.publish(warning.bulletin for warning in new if warning.bulletin)
            await poll.learn_zone_names(new)
        except (BadInputError, UnavailableError) as error:
            poll.errors.append(f"{feed_url.host}: {error}")
            return False
        state.validators, state.documents = validators, documents
        if body is not None:
            state.published_ids = set(by_id)
        return True

    async def _fetch_documents(
        self, poll: FeedPoll, feed_id: str, feed_url: URL
    ) -> tuple[list[ParsedWarning], dict[str, _Document]]:
        """Fetches the linked documents that are new or have a changed entry, each once.

        Returns their warnings, and the feed's `documents` for when those warnings have been published.
        """
        state = self._states[feed_id]
        # MeteoAlarm and Canada list a document once for each of its areas and languages.
        links_by_url: defaultdict[str, list[FeedLink]] = defaultdict(list)
        for link in state.links:
            links_by_url[link.url.partition("#")[0]].append(link)
        state.failures = {url: count for url, count in state.failures.items() if url in links_by_url}
        documents = {url: document for url, document in state.documents.items() if url in links_by_url}
        outdated = [
            url
            for url, links in links_by_url.items()
            if url not in documents or any(link.version not in documents[url].versions for link in links)
        ]
        # Documents that keep failing are tried last, so that they do not delay new ones. Of the others, the
        # most severe come first, so that a red warning does not wait behind hundreds of green messages.
        outdated.sort(
            key=lambda url: (state.failures.get(url, 0), -max(link.rank for link in links_by_url[url]))
        )
        warnings: list[ParsedWarning] = []
        loop = asyncio.get_running_loop()
        deadline = loop.time() + MAX_FETCH_SECONDS
        for url in outdated[:MAX_DOCUMENTS]:
            # A response with a `Retry-After` header pauses the whole feed.
            if loop.time() > deadline or poll.is_paused(feed_id):
                break
            validators = documents[url].validators if url in documents else {}
            try:
                body, validators = await poll.fetch(
                    feed_id, self._resolve_link(feed_url, url), ACCEPT, validators, redirects=False
                )
                if body is not None:
                    warnings += await self._parser.read(read_cap, body, self._settings.warning_languages)
                documents[url] = _Document(frozenset(link.version for link in links_by_url[url]), validators)
            except BadInputError as error:
                state.failures[url] = state.failures.get(url, 0) + 1
                poll.errors.append(f"{feed_url.host}: a linked document failed: {error}")
        return warnings, documents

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


def _errors_of(feed_url: URL, warnings: list[ParsedWarning]) -> list[str]:
    return [
        f"{feed_url.host}: {warning.errors[0]}"
        for warning in warnings
        if not warning.bulletin and warning.errors
    ]
