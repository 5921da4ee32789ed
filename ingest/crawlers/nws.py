"""The National Weather Service's active alerts, all in one request."""

from msgspec.structs import replace

from core.clock import MINUTE, Millis
from core.connections import Connections
from core.weather.warnings.bulletins import Withdrawal
from ingest.crawlers.feed import Round
from ingest.crawlers.reply_reader import ReplyReader
from ingest.readers.nws import read_nws
from stores import warnings

NAME = "nws"
URL = "https://api.weather.gov"
# A cancelled warning may just leave the list. One stale or short reply must not end it.
GONE_AFTER = 3 * MINUTE


def base_url(connections: Connections) -> str:
    return str(connections.settings.nws_url or URL).rstrip("/")


class Feed:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._reader = ReplyReader()
        self._missing_since: dict[str, Millis] = {}

    async def read(self, this: Round) -> bool:
        body = await this.fetch(NAME, f"{base_url(self._connections)}/alerts/active", "application/geo+json")
        found = await self._reader.read(read_nws, body)
        active = {one.bulletin.id: one.bulletin for one in found if one.bulletin}
        unreadable = [f"{one.place}: {one.faults[0]}" for one in found if not one.bulletin and one.faults]
        this.errors += unreadable
        known = await self._connections.database.read(warnings.listed, NAME)
        # What could not be read may be the very one that seems to be missing.
        missing = () if unreadable else known - active.keys()
        self._missing_since = {id: self._missing_since.get(id, this.now) for id in missing}
        gone = [Withdrawal(id) for id, since in self._missing_since.items() if this.now - since >= GONE_AFTER]
        await this.publish(
            [*(replace(one, feed=NAME) for id, one in active.items() if id not in known), *gone]
        )
        return bool(active) or not unreadable
