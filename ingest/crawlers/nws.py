"""Polls the active warnings of the US National Weather Service (NWS), which all arrive in one response."""

from msgspec.structs import replace

from core.clock import MINUTE, Millis
from core.connections import Connections
from core.weather.warnings.bulletins import Withdrawal
from ingest.crawlers.feed import FeedPoll
from ingest.crawlers.parser_runner import ParserRunner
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

    async def read(self, poll: FeedPoll) -> bool:
        """Publishes new warnings, and withdraws those that are no longer listed.

        Returns whether the poll succeeded. It has failed if some entries are unreadable and none has a
        bulletin (the parsed message about a warning).
        """
        body = await poll.fetch(NAME, f"{base_url(self._connections)}/alerts/active", "application/geo+json")
        entries = await self._parser.read(read_nws, body)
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
