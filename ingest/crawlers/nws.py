"""Polls the active warnings of the US National Weather Service (NWS), which all arrive in one response."""

from collections.abc import Mapping

from msgspec.structs import replace

from core.clock import MINUTE, Millis
from core.connections import Connections
from core.weather.warnings.bulletins import Withdrawal
from ingest.crawlers.feed import FeedPoll
from ingest.crawlers.parser_runner import ParserRunner
from ingest.parsers.bulletins import ParsedWarning
from ingest.parsers.nws import read_nws
from stores.alerts import warnings

NAME = "nws"
URL = "https://api.weather.gov"
# A cancelled warning may simply disappear from the list. It is withdrawn only after it has been missing for
# this long, so that one stale or incomplete response does not end it.
WITHDRAW_AFTER = 3 * MINUTE


def base_url(connections: Connections) -> str:
    return str(connections.settings.nws_url or URL).rstrip("/")


class Feed:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._parser = ParserRunner()
        self._missing_since: dict[str, Millis] = {}
        self._entries: list[ParsedWarning] = []
        self._validators: Mapping[str, str] = {}

    async def read(self, poll: FeedPoll) -> bool:
        """Publishes new warnings, and withdraws those that are no longer listed.

        Returns whether the poll succeeded. It has failed if some entries are unreadable and none has a
        bulletin (the parsed message about a warning).
        """
        entries = await self._current_entries(poll)
        active = {entry.bulletin.id: entry.bulletin for entry in entries if entry.bulletin}
        unreadable = [
            f"{entry.position}: {entry.errors[0]}" for entry in entries if not entry.bulletin and entry.errors
        ]
        poll.errors += unreadable
        stored_ids = await self._connections.database.read(warnings.ids_in_feed, NAME)
        # An unreadable entry may be the warning that seems to be missing, so no warning counts as missing
        # while any entry is unreadable.
        missing = () if unreadable else stored_ids - active.keys()
        self._missing_since = {id: self._missing_since.get(id, poll.now) for id in missing}
        withdrawals = [
            Withdrawal(id) for id, since in self._missing_since.items() if poll.now - since >= WITHDRAW_AFTER
        ]
        await poll.publish(
            [
                *(replace(bulletin, feed=NAME) for id, bulletin in active.items() if id not in stored_ids),
                *withdrawals,
            ]
        )
        return bool(active) or not unreadable

    async def _current_entries(self, poll: FeedPoll) -> list[ParsedWarning]:
        """Returns the entries of the list, which is downloaded only if it has changed."""
        url = f"{base_url(self._connections)}/alerts/active"
        body, validators = await poll.fetch(NAME, url, "application/geo+json", self._validators)
        if body is not None:
            entries = await self._parser.read(read_nws, body)
            known_ids = {entry.bulletin.id for entry in self._entries if entry.bulletin}
            await poll.learn_zone_names(
                entry for entry in entries if entry.bulletin and entry.bulletin.id not in known_ids
            )
            self._entries, self._validators = entries, validators
        return self._entries
