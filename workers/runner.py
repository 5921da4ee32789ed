"""Runs workers. Batching, offsets and retries are written here, once."""

import asyncio
import logging
import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import aclosing, nullcontext, suppress
from functools import partial

from sqlalchemy import Connection

from core import clock
from core.database.base import Database
from core.database.sqlite import SqliteDatabase
from core.errors import SqlError, UnavailableError
from core.log import offsets
from core.log.base import BATCH_MESSAGES, EventLog, Message, Record, all_saved, batches
from core.tasks import LONGEST_PAUSE, keep_running, stop, within
from stores import jobs
from workers import recovery
from workers.checkpoints import Checkpoints
from workers.failures import Failures, SlowSqlError, through_outages, timeouts_explained
from workers.kinds import Consumer, Part, PeriodicJob, SqlConsumer, StatefulConsumer
from workers.salvage import Salvage

# A job whose process has died is taken over this soon.
LEASE = 15 * clock.SECOND
RELEASE_SECONDS = 1.0
# SQLite writes on the event loop, so this many records are the most that a request waits for.
SQLITE_RECORDS = 64
SQLITE_SLOW_EVENTS = 8
SQLITE_BYTES = 30_000
# About as long as it takes to acknowledge the readings that came during a write.
REQUESTS_SECONDS = 0.004
# After a batch with fewer records and bytes than these, the next is taken at once.
CROWD = 3
CROWD_BYTES = 2000
STUCK_SECONDS = 60

logger = logging.getLogger(__name__)


class _WriteTurn:
    """Consumers queue here and not at SQLite's writer, where a request would stand behind all of them."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._lock = asyncio.Lock()
        self._began = 0.0

    async def __aenter__(self) -> None:
        await self._lock.acquire()
        self._began = time.monotonic()

    async def __aexit__(self, *_: object) -> None:
        # A reading takes a dozen turns of the event loop, and without a pause would meet several writes.
        if time.monotonic() - self._began > REQUESTS_SECONDS and self._log.is_taking_appends():
            asyncio.get_running_loop().call_later(REQUESTS_SECONDS, self._lock.release)
        else:
            self._lock.release()


class Runner:
    def __init__(self, database: Database, log: EventLog) -> None:
        self._database = database
        self._log = log
        self._backfill_turn = asyncio.Lock()
        one_writer = isinstance(database, SqliteDatabase)
        self._split = (
            _short_writes if one_writer else lambda one, records: batches(records, one.topic.batch_bytes)
        )
        self._write_turn = _WriteTurn(log) if one_writer else nullcontext()
        self._tasks: dict[Part, asyncio.Task[None]] = {}
        self._batch_began: dict[Part, float] = {}
        self._failures = Failures(database)
        self._draining = False

    async def run(self, parts: Sequence[Part]) -> None:
        """Runs until cancelled. Each part has a task of its own, so one that lags slows no other."""
        for part in parts:
            self._tasks[part] = asyncio.create_task(keep_running(part.name, partial(self._run_part, part)))
        try:
            await asyncio.Event().wait()
        finally:
            await stop(*self._tasks.values())

    async def drain(self, seconds: float) -> None:
        """Finishes the batches in hand and takes no more, then leaves the consumers' groups."""
        self._draining = True
        await stop(*(task for part, task in self._tasks.items() if part not in self._batch_began))
        deadline = time.monotonic() + seconds
        while self._batch_began and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        await stop(*self._tasks.values())

    async def check(self, parts: Sequence[Part]) -> None:
        """Raises if one of them is dead, failing, stuck or without partitions. Being idle is fine."""
        now = time.monotonic()
        for part in parts:
            if part in self._tasks and self._tasks[part].done():
                raise UnavailableError(f"the task of {part.name} has ended")
            if error := self._failures.of(part):
                raise UnavailableError(f"{part.name} is failing: {error}")
            if self.lacks_partitions([part]):
                raise UnavailableError(f"{part.name} has not been given its partitions")
            if now - self._batch_began.get(part, now) > STUCK_SECONDS:
                raise UnavailableError(
                    f"{part.name} has been at one try of a batch for over {STUCK_SECONDS} s"
                )

    def lacks_partitions(self, parts: Sequence[Part]) -> bool:
        consumers = (part for part in parts if not isinstance(part, PeriodicJob))
        return not all(self._log.has_partitions(one.name, one.topic) for one in consumers)

    async def _run_part(self, part: Part) -> None:
        try:
            async with timeouts_explained(self._database):
                await (self._run_when_due(part) if isinstance(part, PeriodicJob) else self._consume(part))
        except offsets.RewoundError as error:
            logger.warning("%s, so it starts again from there", error)
        except Exception as error:
            if isinstance(error, SqlError) or not isinstance(error, UnavailableError):
                await self._failures.note(part, error)
            raise
        finally:
            self._batch_began.pop(part, None)

    async def handle(self, consumer: Consumer, records: Sequence[Record]) -> None:
        """Returns once every record has been applied, or has gone to poison-message handling."""
        while True:
            try:
                return await self._narrow_down(consumer, records)
            except SqlError as error:
                # The records are not to blame, so they wait, in view of the operator, for a fix.
                logger.error("%s cannot go on, and will try again: %s", consumer.name, error)
                await self._failures.note(consumer, error)
                await asyncio.sleep(LONGEST_PAUSE)

    async def _narrow_down(self, consumer: Consumer, records: Sequence[Record]) -> None:
        try:
            await through_outages(self._database, consumer.name, partial(self._attempt, consumer, records))
            return
        except SlowSqlError as error:
            if len(records) == 1:
                raise
            logger.warning("%s splits a batch of %d messages: %s", consumer.name, len(records), error)
            await self._failures.note(consumer, error)
        except (SqlError, offsets.RewoundError):
            raise
        except Exception:
            if len(records) == 1:
                await Salvage(self._database, self._log, consumer).record(records[0])
                return
        middle = len(records) // 2
        await self.handle(consumer, records[:middle])
        await self.handle(consumer, records[middle:])

    async def _consume(self, consumer: Consumer) -> None:
        # One small batch of backfill at a time in the whole process is all that a live event waits for.
        turn = self._backfill_turn if consumer.topic.backfill else nullcontext()
        recover = partial(recovery.recover, self._database, self._log, consumer, self._tasks.keys())
        apply, checkpoints = partial(self._apply, consumer), None
        if isinstance(consumer, StatefulConsumer):
            checkpoints = Checkpoints(self._database, self._log, consumer, self._write_turn, apply)
        save_in = checkpoints.save_in if checkpoints else all_saved
        async with aclosing(self._log.consume(consumer.name, consumer.topic, recover, save_in)) as given:
            async for records in given:
                began = self._batch_began[consumer] = time.monotonic()
                async with turn:
                    await (checkpoints.take(records, self._draining) if checkpoints else apply(records))
                if save_in() is None:  # A process that is stopping waits for its checkpoint.
                    await self._failures.clear(consumer)
                    del self._batch_began[consumer]
                    if self._draining:  # It takes no more, until it is cancelled.
                        await asyncio.Event().wait()
                if consumer.pace and _is_crowd(consumer, records):
                    await asyncio.sleep(began + consumer.pace - time.monotonic())

    async def _apply(self, consumer: Consumer, records: list[Record]) -> None:
        for some in self._split(consumer, records):
            await self.handle(consumer, some)

    async def _attempt(self, consumer: Consumer, records: Sequence[Record]) -> None:
        if consumer in self._batch_began:  # One that waits out an outage is not stuck.
            self._batch_began[consumer] = time.monotonic()
        topic = consumer.topic
        place = (consumer.name, topic.name, records)
        delivered: Sequence[Message] = ()
        if isinstance(consumer, SqlConsumer):
            events = consumer.events_of(records)
        else:
            events = topic.events_of(await self._database.read(offsets.untaken, *place))
            delivered = await consumer.deliver(events) if events else ()

        def commit(connection: Connection) -> None:
            fresh = offsets.take(connection, *place, topic.keys_of(events))
            if isinstance(consumer, SqlConsumer) and fresh:
                own = events if len(fresh) == len(records) else consumer.events_of(fresh)
                self._log.stage(connection, consumer.apply(connection, own))
            else:
                self._log.stage(connection, delivered)

        async with self._write_turn:
            await self._database.write(commit)

    async def _run_when_due(self, job: PeriodicJob) -> None:
        """Returns only after a run, since a return is logged as the end of an outage."""
        owner = secrets.token_hex(8)
        now = await self._claim_when_due(job, owner)
        try:
            finished = await self._run_while_leased(job, owner, now)
        except asyncio.CancelledError:
            # The process is stopping, and its successor need not wait for the lease to end.
            with suppress(UnavailableError):
                release = self._database.write(jobs.release, job.name, owner, clock.now())
                await within(RELEASE_SECONDS, job.name, release)
            raise
        if finished:
            await self._database.write(jobs.release, job.name, owner, now + job.every)
            await self._failures.clear(job)
        else:
            logger.warning("%s has lost its lease, so its run here was stopped", job.name)

    async def _claim_when_due(self, job: PeriodicJob, owner: str) -> clock.Millis:
        while True:
            now = clock.now()
            wait = await self._database.read(jobs.due_at, job.name) - now
            if wait > 0:
                await asyncio.sleep(min(wait, LEASE) / clock.SECOND)
            elif await self._database.write(jobs.claim, job.name, owner, now, now + LEASE):
                return now

    async def _run_while_leased(self, job: PeriodicJob, owner: str, now: clock.Millis) -> bool:
        running = asyncio.ensure_future(job.run(now))
        renewing = asyncio.create_task(self._renew_lease(job, owner))
        try:
            await asyncio.wait([running, renewing], return_when=asyncio.FIRST_COMPLETED)
            finished = running.done()
            (running if finished else renewing).result()
            return finished
        finally:
            await stop(running, renewing)

    async def _renew_lease(self, job: PeriodicJob, owner: str) -> None:
        """Returns once the lease is another's, as after this process was paused for longer than it lasts."""
        while True:
            await asyncio.sleep(LEASE / clock.SECOND / 3)
            # While the database is away, nobody else can claim the job either.
            with suppress(UnavailableError):
                if not await self._database.write(jobs.renew, job.name, owner, clock.now() + LEASE):
                    return


def _short_writes(consumer: Consumer, records: list[Record]) -> Iterable[list[Record]]:
    markers = consumer.slow_markers if isinstance(consumer, SqlConsumer) else ()
    start = slow = size = 0
    for end, record in enumerate(records, 1):
        slow += sum(map(record.value.count, markers))
        size += len(record.value)
        is_full = end - start == SQLITE_RECORDS or slow >= SQLITE_SLOW_EVENTS or size >= SQLITE_BYTES
        if is_full or end == len(records):
            yield records[start:end]
            start, slow, size = end, 0, 0


def _is_crowd(consumer: Consumer, records: Sequence[Record]) -> bool:
    """Whether records come faster than one at a time, though a batch still holds all that wait."""
    size = sum(len(record.value) for record in records)
    is_full = len(records) >= BATCH_MESSAGES or size >= consumer.topic.batch_bytes
    are_many = isinstance(consumer, SqlConsumer) and len(records) >= CROWD
    return (are_many or size >= CROWD_BYTES) and not is_full
