"""Stores which locations clients have asked about, and how fetching their weather from providers is going.

Subgraphs record here what they need, and the one process that fetches on demand works through the rows. That
is why any number of simultaneous queries, in any number of processes, cause a single request.
"""

from collections.abc import Collection, Iterable
from enum import StrEnum
from hashlib import blake2b

import msgspec
from msgspec.structs import replace
from sqlalchemy import BigInteger, Column, Connection, Index, Integer, Table, Text, select

from core.clock import DAY, HOUR, SECOND, Millis
from core.database import rows
from core.database.base import Key, metadata
from core.rates.rate import Rate

# A location is refreshed for this long after a client last asked about it.
REFRESH_FOR = DAY
# A row is deleted once it has been neither asked about nor due for this long.
RETENTION = 2 * DAY


class Subject(StrEnum):
    """What a row is about. The values are stored."""

    LOCATION = "location"
    """Nothing is fetched for this row. It only records when a client last asked about the location."""
    FORECAST = "forecast"
    AIR_QUALITY = "air-quality"
    AIRPORT_REPORTS = "airport-reports"
    WARNING_ZONES = "warning-zones"


class Problem(StrEnum):
    OVER_QUOTA = "OVER_QUOTA"
    PROVIDER_FAILING = "PROVIDER_FAILING"


DemandKey = tuple[str, Subject]
"""A location's id and a subject."""


class Demand(msgspec.Struct, frozen=True, gc=False):
    location: str
    subject: Subject
    asked_at: Millis = 0
    """When a client last asked. It is only updated now and then, to save writes."""
    wanted_at: Millis | None = None
    """Since when a query has been waiting for a fetch, or None if none is."""
    due_at: Millis = 0
    """When to refresh the data or, after a problem, to try again."""
    fetched_at: Millis = 0
    problem: Problem | None = None
    """Why the last attempt to fetch failed."""

    @property
    def key(self) -> DemandKey:
        return self.location, self.subject


demands = Table(
    "demands",
    metadata,
    Column("location", Key, primary_key=True),
    Column("subject", Key, primary_key=True),
    Column("asked_at", BigInteger, nullable=False),
    Column("wanted_at", BigInteger, index=True),
    Column("due_at", BigInteger, nullable=False),
    Column("fetched_at", BigInteger, nullable=False),
    Column("problem", Text),
    Index(None, "subject", "due_at"),
)
# How much of a rate limit each caller has used. `caller` is a hash, and nothing links it to a location.
counters = Table(
    "demand_counters",
    metadata,
    Column("caller", Key, primary_key=True),
    Column("used", Integer, nullable=False),
    Column("resets_at", BigInteger, nullable=False),
)

_column = demands.c
# This runs ten times a second. Appending an empty text stops the planner from scanning the index on
# `subject`.
_WANTED_SUBJECTS = select(_column.subject.concat("")).where(_column.wanted_at > 0).distinct()


def get(connection: Connection, keys: Collection[DemandKey]) -> dict[DemandKey, Demand]:
    found = _from_rows(rows.get(connection, demands, {(id, subject.value) for id, subject in keys}))
    return {demand.key: demand for demand in found}


def lock(connection: Connection, keys: Collection[DemandKey]) -> dict[DemandKey, Demand]:
    """Locks the rows for an update and returns them, with an empty one for each that does not exist."""
    # One lock covers the table. Writes are rare, and a transaction may lock several sets of rows in turn.
    rows.lock(connection, demands.name, [""])
    stored = get(connection, keys)
    return {key: stored.get(key) or Demand(*key) for key in keys}


def put(connection: Connection, changed: Iterable[Demand]) -> None:
    rows.put(connection, demands, [tuple(msgspec.to_builtins(demand).values()) for demand in changed])


def record_success(
    connection: Connection, subject: Subject, due_times: dict[str, Millis], now: Millis
) -> None:
    """Records that these locations were fetched. `due_times` says when each needs a refresh."""
    stored = lock(connection, [(id, subject) for id in due_times]).values()
    put(
        connection,
        (Demand(*row.key, row.asked_at, None, due_times[row.location], fetched_at=now) for row in stored),
    )


def record_problem(
    connection: Connection, subject: Subject, retry_times: dict[str, Millis], problem: Problem
) -> None:
    """Records that these locations could not be fetched. `retry_times` says when to try each again."""
    stored = lock(connection, [(id, subject) for id in retry_times]).values()
    put(
        connection,
        (
            Demand(*row.key, row.asked_at, None, retry_times[row.location], row.fetched_at, problem)
            for row in stored
        ),
    )


def record_scheduled(connection: Connection, subject: Subject, ids: Collection[str], now: Millis) -> None:
    """Adds rows for locations that a crawler is about to fetch, so that clients can be told to wait."""
    lock(connection, ())
    rows.put_new(connection, demands, [(id, subject.value, 0, None, now, 0, None) for id in ids])


def keep_fresh(connection: Connection, subject: Subject, ids: Collection[str], now: Millis) -> None:
    """Has the locations refreshed as if a client kept asking about them. Call it at least once a day."""
    keys = [(id, subject) for id in ids]
    stored = get(connection, keys)
    if outdated := [key for key in keys if key not in stored or now - stored[key].asked_at >= HOUR]:
        put(connection, (replace(row, asked_at=now) for row in lock(connection, outdated).values()))


def wanted_subjects(connection: Connection) -> set[Subject]:
    """Returns the subjects for which a query is waiting."""
    return set(map(Subject, connection.scalars(_WANTED_SUBJECTS)))


def wanted(connection: Connection, subject: Subject, limit: int) -> list[Demand]:
    """Returns the rows for which a query is waiting, the newest first.

    After a flood of requests, the newest are those whose clients are still waiting.
    """
    query = demands.select().where(_column.wanted_at > 0, _column.subject.concat("") == subject.value)
    return _from_rows(
        connection.execute(query.order_by(_column.wanted_at.desc(), _column.location).limit(limit))
    )


def due(connection: Connection, subject: Subject, now: Millis, limit: int) -> list[Demand]:
    """Returns the rows that need a refresh, starting with those that clients asked about last."""
    query = demands.select().where(
        _column.subject == subject.value, _column.due_at <= now, _column.asked_at > now - REFRESH_FOR
    )
    return _from_rows(connection.execute(query.order_by(_column.asked_at.desc()).limit(limit)))


def take_from_limit(connection: Connection, caller: str, count: int, limit: Rate, now: Millis) -> int:
    """Counts up to `count` uses against the caller's limit, and returns how many it allows.

    The transaction must already have called `lock`.
    """
    key = blake2b(caller.encode(), digest_size=12).hexdigest()
    used, resets_at = next((row[1:] for row in rows.get(connection, counters, [(key,)])), (0, 0))
    if resets_at <= now:
        used, resets_at = 0, now + limit.seconds * SECOND
    allowed: int = max(0, min(count, limit.requests - used))
    if allowed:
        rows.put(connection, counters, [(key, used + allowed, resets_at)])
    return allowed


def trim(connection: Connection, now: Millis) -> None:
    lock(connection, ())
    cutoff = now - RETENTION
    subjects = [subject.value for subject in Subject]
    connection.execute(
        demands.delete().where(
            _column.subject.in_(subjects), _column.due_at < cutoff, _column.asked_at < cutoff
        )
    )
    connection.execute(counters.delete().where(counters.c.resets_at <= now))


def _from_rows(found: Iterable[Iterable[object]]) -> list[Demand]:
    return [msgspec.convert(dict(zip(Demand.__struct_fields__, row, strict=True)), Demand) for row in found]
