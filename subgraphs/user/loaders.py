"""The user subgraph's resolver context: data loaders for one response, and the entry point for writes."""

from collections.abc import Callable
from functools import cached_property, partial

from sqlalchemy import Connection

from core import clock
from core.connections import Connections
from core.security.identity import Identity
from stores.users import accounts, profiles, saved_locations
from subgraphs.shared.loaders import Loader, MeteredDatabase

Change = Callable[[Connection], None]


class Loaders:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._database = MeteredDatabase(connections.database)

    @cached_property
    def by_key(self) -> Loader[str, profiles.User]:
        """Loads profiles by user key, the string that identifies a user (`Identity.key`)."""
        return Loader(lambda keys: self._database.read(profiles.by_keys, keys))

    @cached_property
    def saved(self) -> Loader[str, list[str]]:
        """Loads the ids of each user's saved locations, by user key."""
        return Loader(lambda keys: self._database.read(saved_locations.by_users, keys))

    @cached_property
    def own_profile(self) -> Loader[Identity, profiles.User]:
        """Loads the caller's profile, and creates it if it is missing, at most once per operation."""
        return Loader(self._load_or_create)

    async def write(self, identity: Identity, change: Change | None = None) -> profiles.User:
        """Creates the profile if it is missing and applies the change, in one transaction.
        Returns the user.
        """
        log = self._connections.log

        def write(connection: Connection) -> profiles.User:
            profiles.ensure(connection, identity, clock.now())
            if change:
                change(connection)
            # The cached responses that show this user are evicted once the transaction commits.
            profiles.stage_invalidation(connection, log, identity.key)
            return profiles.by_keys(connection, [identity.key])[identity.key]

        return await self._database.write(write)

    async def delete_account(self, key: str) -> None:
        await self._database.write(accounts.delete, self._connections.log, key)

    async def _load_or_create(self, callers: list[Identity]) -> dict[Identity, profiles.User]:
        return {caller: await self.by_key.load(caller.key) or await self.write(caller) for caller in callers}


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, connections)
