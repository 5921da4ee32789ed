"""Stores the health of each crawled weather provider, and the crawlers' scheduling state.

A provider is stale when it has had no successful crawl for too long. The scheduling state is stored so that a
provider's rate limits and caching rules are still respected after a restart.
"""

from collections.abc import Collection

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Connection, LargeBinary, Table, Text, false

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata

MAX_ERROR_LENGTH = 500

providers = Table(
    "providers",
    metadata,
    Column("name", Key, primary_key=True),
    Column("last_success_at", BigInteger),
    Column("last_error", Text),
    Column("stale_at", BigInteger, nullable=False),
    Column("is_idle", Boolean, nullable=False, server_default=false()),
)
# `pace` is an encoded `RateState`.
provider_paces = Table(
    "provider_paces",
    metadata,
    Column("provider", Key, primary_key=True),
    Column("pace", LargeBinary, nullable=False),
)
# `visit` is an encoded `CrawlState`.
provider_visits = Table(
    "provider_visits",
    metadata,
    Column("provider", Key, primary_key=True),
    Column("location", Key, primary_key=True),
    Column("visit", LargeBinary, nullable=False),
)


class RateState(msgspec.Struct, frozen=True):
    """A provider's rate-limit state: the last request's time and size, the quota used, and any backoff."""

    last_at: Millis = 0
    last_size: int = 0
    """The number of locations in the last request."""
    fully_available_at: dict[str, float] = msgspec.field(default_factory=dict, name="refilled_at")
    """By quota period (such as "minute"), the Unix time in ms when the whole quota is available again."""
    failures: int = 0
    paused_until: Millis = 0
    is_over_quota: bool = False
    """Whether the pause is because the provider said that its quota is used up."""


class CrawlState(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The crawl state of one location at one provider: when and how to request it next."""

    location: str
    due_at: Millis = 0
    not_before: Millis = 0
    """The location must not be requested before this time, not even to fill up another location's batch."""
    batch_limit: int | None = None
    """After a failure, the largest batch that may include this location."""
    failures: int = 0
    """The number of consecutive failed requests that held only this location."""
    last_modified: str | None = None
    etag: str | None = None


class ProviderStatus(msgspec.Struct, frozen=True):
    name: str
    last_success_at: Millis | None
    last_error: str | None
    # This is a time and not a flag, so that a provider also becomes stale when its crawler has died.
    stale_at: Millis
    is_idle: bool = False
    """Whether the provider has no location to fetch, and is not used on demand either."""

    def is_stale(self, now: Millis) -> bool:
        return now >= self.stale_at


def statuses(connection: Connection) -> list[ProviderStatus]:
    return [ProviderStatus(*row) for row in connection.execute(providers.select().order_by(providers.c.name))]


def keep_only(connection: Connection, names: Collection[str]) -> None:
    """Deletes the status of each provider that is not in `names`. Its crawl state stays, in case it is
    re-enabled.
    """
    connection.execute(providers.delete().where(providers.c.name.not_in(names)))


def register(connection: Connection, name: str, stale_at: Millis) -> None:
    """Adds a provider if it is new. An existing one is unchanged, so a restart cannot postpone `stale_at`."""
    rows.put_new(connection, providers, [(name, None, None, stale_at, False)])


def set_idle(connection: Connection, name: str, is_idle: bool) -> None:
    _update(connection, name, is_idle=is_idle)
    if is_idle:
        _update(connection, name, last_error=None)


def postpone_staleness(connection: Connection, name: str, until: Millis) -> None:
    _update(connection, name, stale_at=until)


def record_success(
    connection: Connection, name: str, now: Millis, stale_at: Millis, *, clear_error: bool
) -> None:
    _update(connection, name, last_success_at=now, stale_at=stale_at)
    if clear_error:
        _update(connection, name, last_error=None)


def record_on_demand_success(connection: Connection, name: str, now: Millis) -> None:
    """Leaves `stale_at` unchanged, because that is about the locations that the crawler fetches."""
    _update(connection, name, last_success_at=now, last_error=None)


def record_failure(connection: Connection, name: str, error: str) -> None:
    _update(connection, name, last_error=error[:MAX_ERROR_LENGTH])


def load_rate_state(connection: Connection, name: str) -> RateState:
    stored = rows.get(connection, provider_paces, [(name,)])
    return msgspec.json.decode(stored[0].pace, type=RateState) if stored else RateState()


def lock_rate_state(connection: Connection, name: str) -> RateState:
    """Loads the state for an update. The crawler, on-demand fetches and backfills all change it."""
    rows.lock(connection, provider_paces.name, [name])
    return load_rate_state(connection, name)


def save_rate_state(connection: Connection, name: str, rate_state: RateState) -> None:
    rows.put(connection, provider_paces, [(name, msgspec.json.encode(rate_state))])


def pause(connection: Connection, name: str, until: Millis, *, is_over_quota: bool) -> None:
    state = lock_rate_state(connection, name)
    if until > state.paused_until:
        paused = msgspec.structs.replace(state, paused_until=until, is_over_quota=is_over_quota)
        save_rate_state(connection, name, paused)


def load_crawl_state(connection: Connection, name: str) -> tuple[RateState, dict[str, CrawlState]]:
    stored = rows.get(connection, provider_visits, [(name,)], by=("provider",))
    crawl_states = {row.location: msgspec.json.decode(row.visit, type=CrawlState) for row in stored}
    return load_rate_state(connection, name), crawl_states


def save_crawl_state(
    connection: Connection, name: str, rate_state: RateState, crawl_states: Collection[CrawlState]
) -> None:
    encode = msgspec.json.encode
    save_rate_state(connection, name, rate_state)
    rows.put(connection, provider_visits, [(name, state.location, encode(state)) for state in crawl_states])


def delete_crawl_state(connection: Connection, name: str, locations: Collection[str]) -> None:
    rows.remove(connection, provider_visits, [(name, location) for location in locations])


def _update(connection: Connection, name: str, **values: object) -> None:
    connection.execute(providers.update().where(providers.c.name == name).values(values))
