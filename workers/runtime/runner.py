"""Runs the workers' consumers and periodic jobs in one process.

The runner does the batching, offset commits, retries and job leases for all workers, so a worker only
supplies the function that processes a batch of events or does one run of a job.
"""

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
from core.log.base import (
    MAX_BATCH_MESSAGES,
    EventLog,
    Message,
    Record,
    no_checkpoint_delay,
    split_into_batches,
)
from core.runtime.tasks import MAX_BACKOFF_SECONDS, keep_running, stop, with_timeout
from stores.bookkeeping import jobs
from workers.runtime import recovery
from workers.runtime.checkpoints import Checkpointer
from workers.runtime.failures import SlowSqlError, TaskErrors, classify_timeouts, retry_during_outages
from workers.runtime.poison_messages import PoisonMessageHandler
from workers.runtime.task_types import Consumer, PeriodicJob, SqlConsumer, StatefulConsumer, WorkerTask

# A process holds a lease on a job while it runs the job. If the process dies, another takes over after this
# many milliseconds.
LEASE = 15 * clock.SECOND
# How long a stopping process waits for the database to release a lease.
RELEASE_TIMEOUT_SECONDS = 1.0
# SQLite writes run on the event loop and so block HTTP requests. To bound that delay, one transaction is
# limited in records, in bytes, and in events that take milliseconds to apply (such as forecasts).
SQLITE_MAX_RECORDS = 64
SQLITE_MAX_SLOW_EVENTS = 8
SQLITE_MAX_BYTES = 30_000
# How long consumers pause after a long SQLite write. It is about the time needed to acknowledge the readings
# that arrived during the write.
WRITE_PAUSE_SECONDS = 0.004
# During a burst, a consumer waits between batches so that they grow larger. A batch that is not full counts
# as a burst if it has this many bytes or, for a `SqlConsumer`, this many records.
BURST_RECORDS = 3
BURST_BYTES = 2000
# The health check fails once one attempt at a batch has taken this long.
STUCK_SECONDS = 60

logger = logging.getLogger(__name__)


class _ConsumerWriteLock:
    """Lets one consumer at a time use SQLite.

    If consumers queued at SQLite's single writer instead, an ingest request would wait behind all of them.
    """

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._lock = asyncio.Lock()
        self._acquired_at = 0.0

    async def __aenter__(self) -> None:
        await self._lock.acquire()
        self._acquired_at = time.monotonic()

    async def __aexit__(self, *_: object) -> None:
        # Ingesting a reading takes about a dozen iterations of the event loop. Without this pause, it would
        # have to wait for several consumers' writes.
        if time.monotonic() - self._acquired_at > WRITE_PAUSE_SECONDS and self._log.has_recent_appends():
            asyncio.get_running_loop().call_later(WRITE_PAUSE_SECONDS, self._lock.release)
        else:
            self._lock.release()


class Runner:
    def __init__(self, database: Database, log: EventLog) -> None:
        self._database = database
        self._log = log
        self._backfill_lock = asyncio.Lock()
        is_sqlite = isinstance(database, SqliteDatabase)
        self._split = _split_for_sqlite if is_sqlite else _split_by_size
        self._write_lock = _ConsumerWriteLock(log) if is_sqlite else nullcontext()
        self._running: dict[WorkerTask, asyncio.Task[None]] = {}
        self._batch_started_at: dict[WorkerTask, float] = {}
        self._task_errors = TaskErrors(database)
        self._draining = False

    async def run(self, tasks: Sequence[WorkerTask]) -> None:
        """Runs until cancelled. Each worker task has its own asyncio task, so a slow one delays no other."""
        for task in tasks:
            self._running[task] = asyncio.create_task(keep_running(task.name, partial(self._run_task, task)))
        try:
            await asyncio.Event().wait()
        finally:
            await stop(*self._running.values())

    async def drain(self, seconds: float) -> None:
        """Finishes the batches in progress without starting new ones, then leaves the consumer groups."""
        self._draining = True
        await stop(
            *(running for task, running in self._running.items() if task not in self._batch_started_at)
        )
        deadline = time.monotonic() + seconds
        while self._batch_started_at and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        await stop(*self._running.values())

    async def check(self, tasks: Sequence[WorkerTask]) -> None:
        """Raises UnavailableError if a task has ended, is failing, is stuck or has no partitions assigned.

        An idle task is healthy.
        """
        now = time.monotonic()
        for task in tasks:
            if task in self._running and self._running[task].done():
                raise UnavailableError(f"the task of {task.name} has ended")
            if error := self._task_errors.current_error(task):
                raise UnavailableError(f"{task.name} is failing: {error}")
            if self.lacks_partitions([task]):
                raise UnavailableError(f"{task.name} has not been assigned its partitions")
            if now - self._batch_started_at.get(task, now) > STUCK_SECONDS:
                raise UnavailableError(f"{task.name} has spent over {STUCK_SECONDS} s on one try of a batch")

    def lacks_partitions(self, tasks: Sequence[WorkerTask]) -> bool:
        consumers = (task for task in tasks if not isinstance(task, PeriodicJob))
        return not all(self._log.has_partitions(consumer.name, consumer.topic) for consumer in consumers)

    async def _run_task(self, task: WorkerTask) -> None:
        try:
            async with classify_timeouts(self._database):
                await (self._run_when_due(task) if isinstance(task, PeriodicJob) else self._consume(task))
        # The offsets in SQL have moved backwards, as they do when a backup is restored.
        except offsets.RewoundError as error:
            logger.warning("%s, so the consumer restarts from those offsets", error)
        except Exception as error:
            # An outage is not recorded as the task's failure. SqlError is an UnavailableError, but not an
            # outage.
            if isinstance(error, SqlError) or not isinstance(error, UnavailableError):
                await self._task_errors.record(task, error)
            raise
        finally:
            self._batch_started_at.pop(task, None)

    async def handle(self, consumer: Consumer, records: Sequence[Record]) -> None:
        """Returns once every record has been applied or handled as a poison message."""
        while True:
            try:
                return await self._apply_or_bisect(consumer, records)
            except SqlError as error:
                # The error is in SQL and not in the records, so they are retried until it is fixed. The error
                # is recorded so that an administrator can see it.
                logger.error("%s is blocked by an SQL error and will retry: %s", consumer.name, error)
                await self._task_errors.record(consumer, error)
                await asyncio.sleep(MAX_BACKOFF_SECONDS)

    async def _apply_or_bisect(self, consumer: Consumer, records: Sequence[Record]) -> None:
        """Applies the records. If that fails, processes each half separately to isolate the bad record."""
        try:
            await retry_during_outages(
                self._database, consumer.name, partial(self._attempt, consumer, records)
            )
            return
        except SlowSqlError as error:
            if len(records) == 1:
                raise
            logger.warning("%s splits a batch of %d messages: %s", consumer.name, len(records), error)
            await self._task_errors.record(consumer, error)
        except (SqlError, offsets.RewoundError):
            raise
        except Exception:
            if len(records) == 1:
                await PoisonMessageHandler(self._database, self._log, consumer).handle(records[0])
                return
        middle = len(records) // 2
        await self.handle(consumer, records[:middle])
        await self.handle(consumer, records[middle:])

    async def _consume(self, consumer: Consumer) -> None:
        # Only one small batch of backfill (old imported readings) runs at a time in the process, so a live
        # event waits for at most one.
        backfill_lock = self._backfill_lock if consumer.topic.backfill else nullcontext()
        # If the stored offsets do not match the log's contents, the log calls `recover` to replay or report
        # the lost events.
        recover = partial(recovery.recover, self._database, self._log, consumer, self._running.keys())
        apply, checkpointer = partial(self._apply, consumer), None
        if isinstance(consumer, StatefulConsumer):
            checkpointer = Checkpointer(self._database, self._log, consumer, self._write_lock, apply)
        checkpoint_delay = checkpointer.checkpoint_delay if checkpointer else no_checkpoint_delay
        async with aclosing(
            self._log.consume(consumer.name, consumer.topic, recover, checkpoint_delay)
        ) as stream:
            async for records in stream:
                started_at = self._batch_started_at[consumer] = time.monotonic()
                async with backfill_lock:
                    await (checkpointer.process(records, self._draining) if checkpointer else apply(records))
                # A `StatefulConsumer` keeps its results in memory until a checkpoint saves them to SQL. The
                # delay until that checkpoint is None if nothing is unsaved. Otherwise the batch still counts
                # as in progress, so that `drain` waits for the checkpoint.
                if checkpoint_delay() is None:
                    await self._task_errors.clear(consumer)
                    del self._batch_started_at[consumer]
                    if self._draining:  # Consume nothing more, and wait to be cancelled.
                        await asyncio.Event().wait()
                if consumer.min_batch_interval and _is_burst(consumer, records):
                    await asyncio.sleep(started_at + consumer.min_batch_interval - time.monotonic())

    async def _apply(self, consumer: Consumer, records: list[Record]) -> None:
        for piece in self._split(consumer, records):
            await self.handle(consumer, piece)

    async def _attempt(self, consumer: Consumer, records: Sequence[Record]) -> None:
        """Processes the records once, and commits their offsets.

        A `SqlConsumer` applies the events in the same transaction as the offsets. Any other consumer first
        delivers them outside SQL. Both return messages, which `stage` publishes if the transaction commits.
        """
        if consumer in self._batch_started_at:  # A consumer that retries during an outage is not stuck.
            self._batch_started_at[consumer] = time.monotonic()
        topic = consumer.topic
        offset_arguments = (consumer.name, topic.name, records)
        messages_to_publish: Sequence[Message] = ()
        if isinstance(consumer, SqlConsumer):
            events = consumer.events_of(records)
        else:
            events = topic.events_of(await self._database.read(offsets.unprocessed, *offset_arguments))
            messages_to_publish = await consumer.deliver(events) if events else ()

        def commit(connection: Connection) -> None:
            unprocessed = offsets.advance(connection, *offset_arguments, topic.keys_of(events))
            if isinstance(consumer, SqlConsumer) and unprocessed:
                new_events = events if len(unprocessed) == len(records) else consumer.events_of(unprocessed)
                self._log.stage(connection, consumer.apply(connection, new_events))
            else:
                self._log.stage(connection, messages_to_publish)

        async with self._write_lock:
            await self._database.write(commit)

    async def _run_when_due(self, job: PeriodicJob) -> None:
        """Waits until the job is due, and runs it once.

        After an outage, such as of the database, `keep_running` logs that the job has resumed when this
        method returns. So that the message is true, the method never returns before it has run the job.
        """
        if job.in_every_process:
            await job.run(clock.now())
            await asyncio.sleep(job.every / clock.SECOND)
            return
        owner = secrets.token_hex(8)
        now = await self._claim_when_due(job, owner)
        try:
            finished = await self._run_while_leased(job, owner, now)
        except asyncio.CancelledError:
            # The process is stopping. Releasing the lease lets another process take over before it expires.
            with suppress(UnavailableError):
                release = self._database.write(jobs.release, job.name, owner, clock.now())
                await with_timeout(RELEASE_TIMEOUT_SECONDS, job.name, release)
            raise
        if finished:
            await self._database.write(jobs.release, job.name, owner, now + job.every)
            await self._task_errors.clear(job)
        else:
            logger.warning("%s lost its lease, so its run in this process was stopped", job.name)

    async def _claim_when_due(self, job: PeriodicJob, owner: str) -> clock.Millis:
        while True:
            now = clock.now()
            wait = await self._database.read(jobs.due_at, job.name) - now
            if wait > 0:
                await asyncio.sleep(min(wait, LEASE) / clock.SECOND)
            elif await self._database.write(jobs.claim, job.name, owner, now, now + LEASE):
                return now

    async def _run_while_leased(self, job: PeriodicJob, owner: str, now: clock.Millis) -> bool:
        """Returns True if the job finished, or False if it was stopped because the lease was lost."""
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
        """Renews the lease, and returns only once another process owns it, as after a long pause."""
        while True:
            await asyncio.sleep(LEASE / clock.SECOND / 3)
            # While the database is down, no other process can claim the job either.
            with suppress(UnavailableError):
                if not await self._database.write(jobs.renew, job.name, owner, clock.now() + LEASE):
                    return


def _split_by_size(consumer: Consumer, records: list[Record]) -> Iterable[list[Record]]:
    return split_into_batches(records, consumer.topic.batch_bytes)


def _split_for_sqlite(consumer: Consumer, records: list[Record]) -> Iterable[list[Record]]:
    """Splits a batch into pieces that each make a short SQLite transaction."""
    # A slow marker is a byte string that occurs once in a record for each event that is slow to apply.
    markers = consumer.slow_event_markers if isinstance(consumer, SqlConsumer) else ()
    start = slow_events = size = 0
    for end, record in enumerate(records, 1):
        slow_events += sum(map(record.value.count, markers))
        size += len(record.value)
        is_full = (
            end - start == SQLITE_MAX_RECORDS
            or slow_events >= SQLITE_MAX_SLOW_EVENTS
            or size >= SQLITE_MAX_BYTES
        )
        if is_full or end == len(records):
            yield records[start:end]
            start, slow_events, size = end, 0, 0


def _is_burst(consumer: Consumer, records: Sequence[Record]) -> bool:
    """Whether records are arriving in quick succession, but with no backlog (the batch is not full)."""
    size = sum(len(record.value) for record in records)
    is_full = len(records) >= MAX_BATCH_MESSAGES or size >= consumer.topic.batch_bytes
    has_many_records = isinstance(consumer, SqlConsumer) and len(records) >= BURST_RECORDS
    return (has_many_records or size >= BURST_BYTES) and not is_full
