"""Turns a health snapshot into findings: the `ok`, `WARN` and `FAULT` lines of `barograph status`.

The readiness probe reuses the findings about disks, readings, the outbox and offsets. Consumers store their
Kafka offsets in SQL, so SQL and Kafka can disagree after one of them has lost data.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from barograph.observability.health import Health, SqlState
from core import clock
from core.clock import SECOND, Millis
from core.database.disks import GIGABYTE, MEGABYTE, Disk
from core.log.base import MismatchCause
from stores.alerts.unplaced import Unplaced
from stores.archive import staging
from stores.bookkeeping import lags
from stores.bookkeeping.losses import Loss

# A reading or outbox message that has waited this long is a FAULT. That is longer than Kafka takes to
# reassign a killed worker's partitions, and short enough to reveal any outage within a minute.
LATE_AFTER = 30 * SECOND
IDLE_PROVIDER_TEXT = (
    "it has no location to fetch; save one that it covers, list some in BAROGRAPH_PROVIDER_LOCATIONS, "
    "or start the server with --live"
)


class Level(StrEnum):
    OK = "ok"
    WARNING = "WARN"
    FAULT = "FAULT"


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str


def all_findings(health: Health) -> Iterator[Finding]:
    for server, error in health.servers.items():
        yield _finding(error is not None, server, error or "reachable")
    yield from map(disk_finding, health.disks)
    yield from reading_findings(health)
    for consumer, lag in health.lags:
        text = f"{lag.waiting:,} waiting" + (f", {lag.overdue:,} for over a minute" if lag.overdue else "")
        # Backfill topics carry file imports, which have low priority and are expected to wait.
        is_late = lag.overdue > 0 and not consumer.topic.backfill
        yield _finding(is_late, f"{consumer.name} on {consumer.topic.name}", text)
    # `sql_state` is what the health check read from the database. It is None if that failed.
    if not (sql_state := health.sql_state):
        return
    yield from outbox_findings(health)
    yield from offset_findings(health)
    yield from loss_findings(health)
    for task, error in sorted(sql_state.worker_errors.items()):
        yield Finding(Level.FAULT, "worker error", f"{task}: {error}")
    yield _job_finding(sql_state.jobs_due, health.collected_at)
    yield _archive_finding(sql_state.unarchived_since, health.collected_at)
    dead_letter_counts = ", ".join(
        f"{count:,} of {name}" for name, count in sql_state.dead_letters.items() if count
    )
    yield _finding(
        bool(dead_letter_counts),
        "dead letters",
        f"{dead_letter_counts}; see `barograph dead-letters`" if dead_letter_counts else "none",
    )
    # Drift is the differences between the search index and SQL that the last comparison found.
    if drift := sql_state.drift:
        counts = f"{drift.missing:,} missing, {drift.altered:,} altered and {drift.surplus:,} surplus"
        yield Finding(Level.OK, "index drift", f"repaired {counts} at {_format_time(drift.checked_at)}")
    elif "elasticsearch" in health.servers:
        yield Finding(Level.OK, "index drift", "not compared yet")
    yield from _provider_findings(sql_state, health.collected_at)


def disk_finding(disk: Disk) -> Finding:
    subject, space = f"disk {disk.name}", "free space unknown"
    if disk.free is not None and disk.total is not None:
        space = f"{_format_size(disk.free)} of {_format_size(disk.total)} free"
    if disk.read_only:
        cause = "its hosting provider may have found the disk full, or it is a standby"
        return Finding(Level.FAULT, subject, f"the database is read-only, so writes fail ({cause}); {space}")
    if disk.is_full:
        return Finding(Level.FAULT, subject, f"full, so writes fail; {space}")
    if disk.is_low:
        return Finding(Level.WARNING, subject, f"running out of space; {space}")
    if disk.free is None and disk.name == "postgres":
        space += "; set BAROGRAPH_DATABASE_DISK_GB to be warned before it fills"
    return Finding(Level.OK, subject, space)


def reading_findings(health: Health) -> Iterator[Finding]:
    """Reports the age of the oldest reading that was accepted but is not yet visible to queries."""
    if oldest := health.oldest_reading:
        age = max(0, health.collected_at - oldest.accepted_at)
        text = (
            f"the oldest that is not yet visible is {age // SECOND:,} s old, and waits for {oldest.waits_for}"
        )
        yield _finding(age > LATE_AFTER, "readings", text)
    # `lags` is empty while the database or the event log is down, and nothing can be reported then.
    elif health.lags:
        yield Finding(Level.OK, "readings", "all are visible")


def outbox_findings(health: Health) -> Iterator[Finding]:
    """Reports on the messages that are committed in SQL but not yet sent to Kafka."""
    if not health.sql_state:
        return
    count, oldest_committed_at = health.sql_state.outbox
    if oldest_committed_at is not None:
        age = max(0, health.collected_at - oldest_committed_at)
        text = f"{count:,} messages wait for Kafka, the oldest for {age // SECOND:,} s"
        yield _finding(age > LATE_AFTER, "outbox", text)
    elif "kafka" in health.servers:
        yield Finding(Level.OK, "outbox", "empty")


def offset_findings(health: Health) -> Iterator[Finding]:
    """Reports the consumers whose offsets in SQL disagree with what Kafka holds.

    A running worker resolves a mismatch within seconds, so a finding here usually means a stopped worker.
    """
    for consumer, lag in health.lags:
        causes = []
        if reset_partitions := sum(mismatch.cause is MismatchCause.RESET for mismatch in lag.mismatches):
            causes.append(f"Kafka has lost {reset_partitions:,} partitions for which SQL has offsets")
        if missing := sum(mismatch.missing for mismatch in lag.mismatches):
            causes.append(f"SQL is behind by {missing:,} messages that Kafka no longer holds")
        if causes:
            text = f"{consumer.name} on {consumer.topic.name}: {', and '.join(causes)}"
            yield Finding(Level.FAULT, "offsets", f"{text}; the worker recovers when it runs")
    if health.lags and "kafka" in health.servers and not any(lag.mismatches for _, lag in health.lags):
        yield Finding(Level.OK, "offsets", "SQL and Kafka agree")


def loss_findings(health: Health) -> Iterator[Finding]:
    """Reports the losses of accepted messages that workers have recorded and nobody has cleared."""
    for loss in health.sql_state.losses if health.sql_state else ():
        yield Finding(
            Level.FAULT, "data loss", f"{describe_loss(loss)}; clear with `barograph status --clear-losses`"
        )


def warning_findings(unplaced: Unplaced | None) -> Iterator[Finding]:
    """Reports the active official warnings that could be placed nowhere.

    A feed covers a whole country, so some such warnings are normal. If none can be placed, zones are missing.
    """
    if unplaced and unplaced.warnings:
        level = Level.WARNING if unplaced.warnings == unplaced.without_shapes else Level.OK
        yield Finding(level, "official warnings", unplaced.describe())


def describe_loss(loss: Loss) -> str:
    until = _format_time(loss.noticed_at)
    period = f"between {_format_time(loss.since)} and {until}" if loss.since else f"before {until}"
    if loss.cause == MismatchCause.TRIMMED:
        return (
            f"a gap in {loss.topic}: {loss.messages:,} messages accepted {period} are in neither SQL "
            "nor Kafka, as after a restore of an older database"
        )
    return f"Kafka lost {loss.topic}: messages accepted {period} are gone, unless they had been processed"


def _job_finding(due_times: dict[str, Millis], now: Millis) -> Finding:
    """Reports overdue periodic jobs.

    This detects stopped workers on an idle installation, where the consumers have no lag to show.
    """
    if overdue_jobs := sorted(
        name for name, due_at in due_times.items() if now - due_at > lags.OVERDUE_AFTER
    ):
        since = _format_time(min(due_times.values()))
        text = f"{', '.join(overdue_jobs)} overdue since {since}; is their worker running?"
        return Finding(Level.FAULT, "periodic jobs", text)
    return Finding(Level.OK, "periodic jobs", "on time" if due_times else "none has run yet")


def _archive_finding(unarchived_since: Millis | None, now: Millis) -> Finding:
    """Reports whether recorded API requests have waited too long to be written to the archive files."""
    if unarchived_since is not None and now - unarchived_since > staging.OVERDUE_AFTER:
        text = f"requests have waited since {_format_time(unarchived_since)}; see the archive worker's log"
        return Finding(Level.FAULT, "archive", text)
    return Finding(Level.OK, "archive", "up to date")


def _provider_findings(sql_state: SqlState, now: Millis) -> Iterator[Finding]:
    """Reports whether the data of each polled weather service is up to date."""
    for provider in sql_state.providers:
        last_success, level = provider.last_success_at, Level.OK
        notes = [f"last answered at {_format_time(last_success)}" if last_success else "no answer yet"]
        if provider.is_stale(now):
            level, notes = Level.FAULT, ["stale", *notes]
        elif provider.is_idle:
            level, notes = Level.WARNING, [IDLE_PROVIDER_TEXT]
        elif provider.last_error:
            level = Level.WARNING
        elif last_success:
            notes.insert(0, "fresh")
        if provider.last_error:
            notes.append(f"last error: {provider.last_error}")
        yield Finding(level, f"provider {provider.name}", "; ".join(notes))


def _finding(is_fault: bool, subject: str, text: str) -> Finding:
    return Finding(Level.FAULT if is_fault else Level.OK, subject, text)


def _format_time(timestamp: Millis) -> str:
    return clock.rfc3339(timestamp - timestamp % SECOND)


def _format_size(size_bytes: int) -> str:
    return f"{size_bytes / GIGABYTE:,.1f} GB" if size_bytes >= GIGABYTE else f"{size_bytes // MEGABYTE} MB"
