"""How the installation is doing, for `status`, the probes and the metrics. It answers whatever is down."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection

from barograph.consumers import every_consumer
from barograph.redaction import redact, secrets_of
from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.database import migrate
from core.disks import Disk, database_disk
from core.errors import BarographError, UnavailableError
from core.log import offsets, outbox
from core.log.base import Backlog, Checkpoint
from core.settings import Settings
from core.tasks import stop, within
from core.weather.topics import READINGS, WEATHER
from stores import dead_letters, jobs, lags, losses, providers, worker_errors
from stores.archive import staging
from stores.lags import OVERDUE_AFTER
from stores.search_index import drift
from workers.kinds import Consumer

T = TypeVar("T")

# Two waits in a row, and a look at one message, still fit within the 10 seconds that Prometheus allows.
ANSWER_SECONDS = 4.0
LOOK_SECONDS = 1.5
CACHE_SECONDS = 5.0
# A reading that has waited less than this at a later stage is not worth fetching for its exact age.
LOOK_AFTER = 2 * SECOND


class Stored(NamedTuple):
    dead_letters: dict[str, int]
    drift: drift.Drift | None
    providers: Sequence[providers.ProviderStatus]
    jobs_due: dict[str, Millis]
    """Of the periodic jobs asked for that have run. One that is running is never past its time."""
    unarchived_since: Millis | None
    checkpoints: dict[tuple[str, str], dict[int, Checkpoint]]
    outbox: outbox.Unsent
    unsent_weather: bytes | None
    """The oldest message of `weather` in the outbox."""
    worker_errors: dict[str, str]
    losses: list[losses.Loss]


class PendingReading(NamedTuple):
    accepted_at: Millis
    waits_for: str


class Health(NamedTuple):
    at: Millis
    servers: dict[str, str | None]
    """What is wrong with each, if anything."""
    lags: list[tuple[Consumer, Backlog]]
    """Empty while the database or the log is down."""
    stored: Stored | None
    disks: list[Disk]
    oldest_reading: PendingReading | None
    """The oldest that has been accepted, and has yet to reach the conditions, history or alerts."""


async def examine(
    connections: Connections, consumers: Sequence[Consumer], now: Millis, job_names: Sequence[str] = ()
) -> Health:
    settings, database, log = connections.settings, connections.database, connections.log
    sql = "postgres" if settings.database_url else "sqlite"
    broker = "kafka" if settings.kafka else sql
    servers: dict[str, str | None] = {}
    secrets = secrets_of(settings)

    async def ask(server: str, question: Awaitable[T]) -> T | None:
        servers.setdefault(server, None)
        try:
            return await within(ANSWER_SECONDS, server, question)
        except Exception as error:  # Each client has errors of its own, and all mean the same here.
            servers[server] = servers[server] or redact(str(error), secrets) or type(error).__name__
            return None

    pings: list[tuple[str, Awaitable[object]]] = [(broker, log.extents([READINGS.name], now))]
    if connections.redis is not None:
        pings.append(("redis", connections.redis.execute_command("PING")))  # type: ignore[no-untyped-call]
    if connections.elasticsearch is not None:
        pings.append(("elasticsearch", ping_elasticsearch(connections)))
    if settings.database_url and settings.history_database_url:
        pings.append(("postgres-history", database.read_history(migrate.revision)))
    stored, disk, log_disks, _ = await asyncio.gather(
        ask(sql, database.read(_stored, consumers, job_names, connections.elasticsearch is not None, now)),
        ask(sql, database_disk(settings, database)),
        ask(broker, log.disks()),
        asyncio.gather(*(ask(*ping) for ping in pings)),
    )
    backlogs: list[tuple[Consumer, Backlog]] = []
    if stored and not (settings.kafka and servers[broker]):
        keys = [(one.name, one.topic.name) for one in consumers]
        known = {key: stored.checkpoints.get(key, {}) for key in keys}
        if found := await ask(broker, lags.measure(log, known, now - OVERDUE_AFTER)):
            backlogs = [(consumer, one.lag) for consumer, one in zip(consumers, found, strict=True)]
    oldest = await _oldest_reading(connections, backlogs, stored, now)
    disks = [*([disk] if disk else []), *(log_disks or [])]
    return Health(now, dict(sorted(servers.items())), backlogs, stored, disks, oldest)


async def unsafe_topic_settings(settings: Settings) -> list[str]:
    """Only `status` asks, since they hardly change. If Kafka is down, `examine` says so."""
    if settings.kafka:
        from core.log.kafka_admin import topic_warnings

        with suppress(UnavailableError):
            return await within(2 * ANSWER_SECONDS, "Kafka", topic_warnings(settings))
    return []


async def ping_elasticsearch(connections: Connections) -> None:
    if connections.elasticsearch is not None:
        from stores.search_index.index import outages

        indices = connections.elasticsearch.options(request_timeout=ANSWER_SECONDS).indices
        with outages():
            await indices.get_alias(index=f"{connections.settings.namespace}-*")


def _stored(
    connection: Connection,
    consumers: Sequence[Consumer],
    job_names: Sequence[str],
    has_index: bool,
    now: Millis,
) -> Stored:
    if not migrate.is_up_to_date(connection):
        raise BarographError("the database is not set up for this version; run `barograph migrate`")
    letters = {consumer.name: 0 for consumer in consumers} | dead_letters.counts(connection)
    due = {name: at for name in job_names if (at := jobs.due_at(connection, name))}
    return Stored(
        letters,
        drift.latest(connection) if has_index else None,
        providers.statuses(connection),
        due,
        staging.waiting_since(connection),
        offsets.every_checkpoint(connection),
        outbox.unsent(connection),
        outbox.oldest(connection, WEATHER.name),
        worker_errors.current(connection, now),
        losses.reported(connection),
    )


async def _oldest_reading(
    connections: Connections, backlogs: Sequence[tuple[Consumer, Backlog]], stored: Stored | None, now: Millis
) -> PendingReading | None:
    """A reading waits for the pipeline, then in the outbox, and then for each view."""
    pending = []
    if stored and stored.unsent_weather:
        pending += [PendingReading(at, "the outbox") for at in _times_accepted(stored.unsent_weather)]
    for topic in (READINGS, WEATHER):
        heads = [(lag.oldest, one.name) for one, lag in backlogs if one.topic is topic and lag.oldest]
        if not heads:
            continue
        head, consumer = min(heads, key=lambda pair: pair[0].appended_at)
        times = [head.appended_at]
        if topic is WEATHER and now - head.appended_at > LOOK_AFTER:
            # It was accepted before it came to this topic, and only the message itself says when.
            with suppress(UnavailableError):
                reading = connections.log.read(topic.name, head.partition, head.offset)
                if record := await within(LOOK_SECONDS, "the event log", reading):
                    times += _times_accepted(record.value)
        pending.append(PendingReading(min(times), consumer))
    return min(pending, default=None)


def _times_accepted(message: bytes) -> list[Millis]:
    try:
        return [event.received_at for event in WEATHER.decoder.decode(message)]
    except (msgspec.DecodeError, UnicodeDecodeError):
        return []


class Latest(Generic[T]):
    """Looks something up in the background, at most once in `seconds` however many ask."""

    def __init__(self, look_up: Callable[[], Coroutine[Any, Any, T]], seconds: float) -> None:
        self._look_up, self._seconds = look_up, seconds
        self._task: asyncio.Task[T] | None = None
        self._value: T | None = None
        self._fresh_until = 0.0

    async def fresh(self) -> T:
        return await asyncio.shield(self._refresh())

    async def known(self, seconds: float) -> T | None:
        """Waits that long for a fresh value, and then makes do with the one before."""
        await asyncio.wait([self._refresh()], timeout=seconds)
        return self._value

    async def close(self) -> None:
        await stop(self._task)

    def _refresh(self) -> asyncio.Task[T]:
        if self._task is None or (self._task.done() and time.monotonic() >= self._fresh_until):
            self._task = asyncio.create_task(self._look_up())
            self._task.add_done_callback(self._keep)
        return self._task

    def _keep(self, task: asyncio.Task[T]) -> None:
        self._value = None if task.cancelled() or task.exception() else task.result()
        self._fresh_until = time.monotonic() + self._seconds


class LatestHealth(Latest[Health]):
    """Shared by a process's probes and metrics."""

    def __init__(self, connections: Connections) -> None:
        super().__init__(self._examine, CACHE_SECONDS)
        self.connections = connections

    async def _examine(self) -> Health:
        return await examine(self.connections, self._consumers, clock.now())

    @cached_property
    def _consumers(self) -> list[Consumer]:
        return every_consumer(self.connections)
