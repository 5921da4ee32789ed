"""Collects a snapshot of the installation's health for `barograph status`, `/readyz` and `/metrics`.

The snapshot covers the servers (SQL, Kafka, Redis and Elasticsearch), the disks and the consumers' lag.
Collecting it succeeds even when servers are down: their errors become part of the snapshot.

It also finds the oldest reading that queries cannot see yet. A reading passes through the `readings` topic,
the `pipeline` consumer, the SQL outbox and the `weather` topic, whose consumers update the queried tables.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection

from barograph.observability.logs import configured_secrets, redact
from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.database import migrate
from core.database.disks import Disk, database_disk
from core.errors import BarographError, UnavailableError
from core.log import offsets, outbox
from core.log.base import Backlog, Checkpoint
from core.runtime.tasks import stop, with_timeout
from core.settings import Settings
from core.weather.topics import READINGS, WEATHER
from stores import providers
from stores.alerts import unplaced
from stores.archive import staging
from stores.bookkeeping import dead_letters, jobs, lags, losses, worker_errors
from stores.bookkeeping.lags import OVERDUE_AFTER
from stores.search_index import drift
from workers.runtime.registry import all_consumers
from workers.runtime.task_types import Consumer

T = TypeVar("T")

# A snapshot needs two rounds of requests and may then fetch one message. With these timeouts, all three fit
# within Prometheus's 10-second scrape timeout.
SERVER_TIMEOUT_SECONDS = 4.0
FETCH_TIMEOUT_SECONDS = 1.5
# How long a snapshot is reused.
CACHE_SECONDS = 5.0
# A message on the `weather` topic is fetched to learn its exact age only if it has waited longer than this.
FETCH_AFTER = 2 * SECOND


class SqlState(NamedTuple):
    """The part of the snapshot that is read from SQL."""

    dead_letters: dict[str, int]
    """The number of events that each consumer failed to handle."""
    drift: drift.Drift | None
    """The differences that the last comparison of the search index with SQL found."""
    providers: Sequence[providers.ProviderStatus]
    """The state of each polled weather service."""
    jobs_due: dict[str, Millis]
    """When each periodic job is next due or, if it is running, when its lease expires.

    It covers the `job_names` passed to `collect_health`, except jobs that have never run.
    """
    unarchived_since: Millis | None
    """Since when recorded API requests have waited to be written to the archive files."""
    checkpoints: dict[tuple[str, str], dict[int, Checkpoint]]
    """The stored offsets, by consumer and topic, and then by partition."""
    outbox: outbox.Unsent
    """How many messages wait in SQL to be published, and since when."""
    unsent_weather: bytes | None
    """The oldest message for the `weather` topic that is still in the outbox."""
    worker_errors: dict[str, str]
    """The error message of each worker task that keeps failing."""
    losses: list[losses.Loss]
    """The recorded losses of accepted messages."""


class PendingReading(NamedTuple):
    """A reading that is not yet visible. `waits_for` names the consumer or the outbox that holds it up."""

    accepted_at: Millis
    waits_for: str


class Health(NamedTuple):
    """The health snapshot."""

    collected_at: Millis
    servers: dict[str, str | None]
    """Each server's error message, or None if it is reachable."""
    lags: list[tuple[Consumer, Backlog]]
    """Each consumer's backlog. The list is empty while the database or the event log is down."""
    sql_state: SqlState | None
    """None if it could not be read."""
    disks: list[Disk]
    oldest_reading: PendingReading | None
    """The oldest accepted reading that has not yet reached the current conditions, history or alerts."""


async def collect_health(
    connections: Connections, consumers: Sequence[Consumer], now: Millis, job_names: Sequence[str] = ()
) -> Health:
    settings, database, log = connections.settings, connections.database, connections.log
    sql_server = "postgres" if settings.database_url else "sqlite"
    # The event log, which holds the topics, is in Kafka if that is configured and in SQL otherwise.
    broker = "kafka" if settings.kafka else sql_server
    servers: dict[str, str | None] = {}
    secrets = configured_secrets(settings)

    async def attempt(server: str, request: Awaitable[T]) -> T | None:
        """Awaits a request with a timeout. On failure, records the server's error and returns None."""
        servers.setdefault(server, None)
        try:
            return await with_timeout(SERVER_TIMEOUT_SECONDS, server, request)
        except Exception as error:  # Each client library has its own exception types.
            servers[server] = servers[server] or redact(str(error), secrets) or type(error).__name__
            return None

    pings: list[tuple[str, Awaitable[object]]] = [(broker, log.offset_ranges([READINGS.name], now))]
    if connections.redis is not None:
        pings.append(("redis", connections.redis.execute_command("PING")))  # type: ignore[no-untyped-call]
    if connections.elasticsearch is not None:
        pings.append(("elasticsearch", ping_elasticsearch(connections)))
    if settings.database_url and settings.history_database_url:
        pings.append(("postgres-history", database.read_heavy(migrate.revision)))
    sql_state, disk, log_disks, _ = await asyncio.gather(
        attempt(
            sql_server,
            database.read(_read_sql_state, consumers, job_names, connections.elasticsearch is not None, now),
        ),
        attempt(sql_server, database_disk(settings, database)),
        attempt(broker, log.disks()),
        asyncio.gather(*(attempt(*ping) for ping in pings)),
    )
    backlogs: list[tuple[Consumer, Backlog]] = []
    if sql_state and not (settings.kafka and servers[broker]):
        keys = [(consumer.name, consumer.topic.name) for consumer in consumers]
        checkpoints = {key: sql_state.checkpoints.get(key, {}) for key in keys}
        # A waiting message counts as overdue if it was appended before this cutoff.
        if measurements := await attempt(broker, lags.measure(log, checkpoints, now - OVERDUE_AFTER)):
            backlogs = [
                (consumer, measured.lag) for consumer, measured in zip(consumers, measurements, strict=True)
            ]
    oldest = await _oldest_reading(connections, backlogs, sql_state, now)
    disks = [*([disk] if disk else []), *(log_disks or [])]
    return Health(now, dict(sorted(servers.items())), backlogs, sql_state, disks, oldest)


async def unsafe_topic_settings(settings: Settings) -> list[str]:
    """Returns warnings about Kafka topic settings. Only `status` checks them, because they rarely change.

    A Kafka outage gives no warning here, since `collect_health` reports it.
    """
    if settings.kafka:
        from core.log.kafka.admin import topic_warnings

        with suppress(UnavailableError):
            return await with_timeout(2 * SERVER_TIMEOUT_SECONDS, "Kafka", topic_warnings(settings))
    return []


async def unplaced_warnings(connections: Connections, health: Health) -> unplaced.Unplaced | None:
    """Counts the warnings that reach nobody. Only `status` does, because it reads every active warning.

    Returns None if the database cannot be read, which `health` reports.
    """
    if health.sql_state:
        with suppress(UnavailableError):
            count = connections.database.read(unplaced.among_active, health.collected_at)
            return await with_timeout(2 * SERVER_TIMEOUT_SECONDS, "the database", count)
    return None


async def ping_elasticsearch(connections: Connections) -> None:
    if connections.elasticsearch is not None:
        from stores.search_index.index import translate_errors

        indices = connections.elasticsearch.options(request_timeout=SERVER_TIMEOUT_SECONDS).indices
        with translate_errors():
            await indices.get_alias(index=f"{connections.settings.namespace}-*")


def _read_sql_state(
    connection: Connection,
    consumers: Sequence[Consumer],
    job_names: Sequence[str],
    has_index: bool,
    now: Millis,
) -> SqlState:
    if not migrate.is_up_to_date(connection):
        raise BarographError("the database is not set up for this version; run `barograph migrate`")
    dead_letter_counts = {consumer.name: 0 for consumer in consumers} | dead_letters.counts(connection)
    due_times = {name: due_at for name in job_names if (due_at := jobs.due_at(connection, name))}
    return SqlState(
        dead_letter_counts,
        drift.latest(connection) if has_index else None,
        providers.statuses(connection),
        due_times,
        staging.oldest_staged_at(connection),
        offsets.all_checkpoints(connection),
        outbox.unsent(connection),
        outbox.oldest(connection, WEATHER.name),
        worker_errors.active(connection, now),
        losses.reported(connection),
    )


async def _oldest_reading(
    connections: Connections,
    backlogs: Sequence[tuple[Consumer, Backlog]],
    sql_state: SqlState | None,
    now: Millis,
) -> PendingReading | None:
    """Finds the oldest reading that waits in the `readings` topic, the outbox or the `weather` topic."""
    pending = []
    if sql_state and sql_state.unsent_weather:
        pending += [
            PendingReading(accepted_at, "the outbox")
            for accepted_at in _acceptance_times(sql_state.unsent_weather)
        ]
    for topic in (READINGS, WEATHER):
        # `lag.oldest` is the first record that the consumer has not processed, without its value.
        oldest_unread = [
            (lag.oldest, reader.name) for reader, lag in backlogs if reader.topic is topic and lag.oldest
        ]
        if not oldest_unread:
            continue
        position, consumer = min(oldest_unread, key=lambda record_and_name: record_and_name[0].appended_at)
        times = [position.appended_at]
        if topic is WEATHER and now - position.appended_at > FETCH_AFTER:
            # The reading was accepted before it reached this topic, and only the message records when.
            with suppress(UnavailableError):
                fetch = connections.log.read(topic.name, position.partition, position.offset)
                if record := await with_timeout(FETCH_TIMEOUT_SECONDS, "the event log", fetch):
                    times += _acceptance_times(record.value)
        pending.append(PendingReading(min(times), consumer))
    return min(pending, default=None)


def _acceptance_times(message: bytes) -> list[Millis]:
    """When each reading in a `weather` message was accepted. A malformed message gives an empty list."""
    try:
        return [event.received_at for event in WEATHER.decoder.decode(message)]
    except (msgspec.DecodeError, UnicodeDecodeError):
        return []


class CachedValue(Generic[T]):
    """A cached value that is loaded in a background task.

    Concurrent callers share one load, and its result is reused for `seconds`.
    """

    def __init__(self, load: Callable[[], Coroutine[Any, Any, T]], seconds: float) -> None:
        self._load, self._seconds = load, seconds
        self._task: asyncio.Task[T] | None = None
        self._value: T | None = None
        self._fresh_until = 0.0

    async def get(self) -> T:
        """Returns the value, after waiting for a new load if the cached one has expired."""
        return await asyncio.shield(self._refresh())

    async def latest(self, seconds: float) -> T | None:
        """Waits up to `seconds` for a fresh value. If none arrives, returns the previous value or None."""
        await asyncio.wait([self._refresh()], timeout=seconds)
        return self._value

    async def close(self) -> None:
        await stop(self._task)

    def _refresh(self) -> asyncio.Task[T]:
        if self._task is None or (self._task.done() and time.monotonic() >= self._fresh_until):
            self._task = asyncio.create_task(self._load())
            self._task.add_done_callback(self._store_result)
        return self._task

    def _store_result(self, task: asyncio.Task[T]) -> None:
        self._value = None if task.cancelled() or task.exception() else task.result()
        self._fresh_until = time.monotonic() + self._seconds


class CachedHealth(CachedValue[Health]):
    """The cached health snapshot that a process's readiness probe and metrics share."""

    def __init__(self, connections: Connections) -> None:
        super().__init__(self._collect, CACHE_SECONDS)
        self.connections = connections

    async def _collect(self) -> Health:
        return await collect_health(self.connections, self._consumers, clock.now())

    @cached_property
    def _consumers(self) -> list[Consumer]:
        return all_consumers(self.connections)
