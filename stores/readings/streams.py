"""Appends readings to their streams: removes duplicates, assigns versions and stores them as recent readings.

A stream is the readings of one origin: a location and a source (a station or a weather provider). A version
is a reading's sequence number in its stream. An event is one reading, or a batch of readings from `time` to
`last_time`. Its `id`, if not empty, comes from the sender's idempotency key.

A reading with an idempotency key is a duplicate only if that key was seen before. Any other is a duplicate if
one with the same source, time and values was stored before.

A retraction deletes the readings in a time range that were received before it. It "covers" those readings,
which are filtered out here too. It only "spans" one that is sent again later, which is accepted as new.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Column, Connection, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.batches import all_columns, columns_of, replace_readings, unretracted
from core.weather.columns import Columns, concatenate
from core.weather.events import ALTIMETER, Reading, ReadingBatch, Retraction, content_id, event_id
from stores.history import spans
from stores.history.spans import UNBOUNDED, Origin, Span
from stores.readings import fingerprints, recent, retractions, series

ReadingEvent = Reading | ReadingBatch
Retractions = Mapping[Origin, Sequence[Retraction]]

# A stream's head is its highest version and the time of its newest reading.
stream_heads = Table(
    "reading_streams",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("newest_time", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("location", Key, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)


def append(connection: Connection, events: Sequence[ReadingEvent]) -> list[ReadingEvent | None]:
    """Returns, for each event, its new readings with their version assigned, or None if it has none.

    The caller must hold the locks on the events' locations.
    """
    retracted = retractions.by_origin(connection, {event.location for event in events})
    remaining: list[ReadingEvent | None] = (
        [_without_retracted(event, retracted) for event in events] if retracted else [*events]
    )
    _remove_known_keys(connection, remaining, retracted)

    origins = {(event.location, event.source) for event in remaining if event}
    heads = {
        (location, source): (version, newest)
        for location, source, version, newest in rows.get(connection, stream_heads, origins)
    }
    newest_times = {origin: newest for origin, (_, newest) in heads.items()}
    _remove_duplicates(connection, remaining, newest_times, retracted)

    changed_heads = {}
    for position, event in enumerate(remaining):
        if event:
            origin = event.location, event.source
            version, newest = heads.get(origin, (0, -UNBOUNDED))
            count, last = (1, event.time) if isinstance(event, Reading) else (event.count, event.last_time)
            heads[origin] = changed_heads[origin] = version + count, max(newest, last)
            remaining[position] = replace(event, id="", version=version + 1)
    recent.add(connection, [event for event in remaining if event])
    rows.put(connection, stream_heads, [(*origin, *head) for origin, head in changed_heads.items()])
    return remaining


def origins_at(connection: Connection, location: str) -> list[Origin]:
    """Returns the sources that have ever had a reading at the location."""
    stream_rows = rows.get(connection, stream_heads, [(location,)], by=("location",))
    return sorted(Origin(row.location, row.source) for row in stream_rows)


def expire_keys(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Deletes up to `limit` idempotency keys received before that time. Returns whether there were any."""
    old = select(idempotency_keys.c.location, idempotency_keys.c.id).where(
        idempotency_keys.c.location == location, idempotency_keys.c.received_at < before
    )
    expired = [tuple(row) for row in connection.execute(old.limit(limit))]
    rows.remove(connection, idempotency_keys, expired)
    return bool(expired)


def key_hash(id: str) -> int:
    """Returns the 64-bit hash under which an idempotency key is stored."""
    return int.from_bytes(fingerprints.fingerprint(id), signed=True)


def _without_retracted(event: ReadingEvent, retracted: Retractions) -> ReadingEvent | None:
    origin_retractions = retracted.get(Origin(event.location, event.source))
    if not origin_retractions:
        return event
    if isinstance(event, Reading):
        return None if any(retraction.covers(event) for retraction in origin_retractions) else event
    return _reduced_to(event, unretracted(columns_of(event), origin_retractions))


def _reduced_to(event: ReadingEvent, readings: Columns) -> ReadingEvent | None:
    """Returns the event reduced to `readings`, which are a subset of its own, or None if that is empty."""
    if not len(readings):
        return None
    return (
        event
        if isinstance(event, Reading) or len(readings) == event.count
        else replace_readings(event, readings)
    )


def _remove_known_keys(
    connection: Connection, events: list[ReadingEvent | None], retracted: Retractions
) -> None:
    """Replaces the events whose idempotency key was seen before with None, in place.

    Afterwards, only events with a new idempotency key have an `id`.
    """
    keyed = {}
    for position, event in enumerate(events):
        if event and event.id:
            # Older storage formats put a hash of the content in `id`. That is not an idempotency key.
            if isinstance(event, Reading) and event.id == content_id(event):
                events[position] = replace(event, id="")
            else:
                overlapping = _overlapping_retractions(event, retracted)
                # For each retraction that overlaps the event, a further id is derived from the event's id.
                # Otherwise, resending deleted readings would look like a duplicate.
                ids = [event.id, *(event_id(event.id, retraction.id) for retraction in overlapping)]
                keyed[position] = event, overlapping, [(event.location, key_hash(id)) for id in ids]
    seen = {
        row[:2]
        for row in rows.get(
            connection, idempotency_keys, {key for *_, event_keys in keyed.values() for key in event_keys}
        )
    }
    new_keys = []
    for position, (event, overlapping, event_keys) in keyed.items():
        if event_keys[-1] in seen:
            events[position] = None
            continue
        if isinstance(event, ReadingBatch) and (
            seen_positions := [n for n, key in enumerate(event_keys) if key in seen]
        ):
            # Only the readings that were retracted since this batch was last received are new.
            readings = columns_of(event)
            times = readings.times
            deleted = [
                (times >= retraction.start) & (times < retraction.end)
                for retraction in overlapping[seen_positions[-1] :]
            ]
            events[position] = _reduced_to(event, readings.take(np.any(deleted, axis=0)))
        seen.add(event_keys[-1])
        new_keys.append((*event_keys[-1], event.received_at))
    rows.put_new(connection, idempotency_keys, new_keys)


def _overlapping_retractions(event: ReadingEvent, retracted: Retractions) -> list[Retraction]:
    """Returns the retractions that overlap the event and were received before it, oldest first."""
    origin_retractions = retracted.get(Origin(event.location, event.source), ())
    earlier = [
        retraction
        for retraction in origin_retractions
        if retraction.spans(event) and retraction.received_at < event.received_at
    ]
    return sorted(earlier, key=lambda retraction: (retraction.received_at, retraction.id))


def _remove_duplicates(
    connection: Connection,
    events: list[ReadingEvent | None],
    newest: dict[tuple[str, str], Millis],
    retracted: Retractions,
) -> None:
    """Removes, in place, the readings whose time and values equal those of an earlier reading.

    A reading that is later than all others of its source must be new, so the usual case needs no query.
    """
    to_check: defaultdict[Origin, list[Span]] = defaultdict(list)
    for event in events:
        if event:
            origin_key, last = (
                (event.location, event.source),
                event.time if isinstance(event, Reading) else event.last_time,
            )
            before = newest.get(origin_key, -UNBOUNDED)
            newest[origin_key] = max(before, last)
            is_later = event.time > before and (isinstance(event, Reading) or not event.unordered)
            if not (is_later or event.id):
                to_check[Origin(*origin_key)].append(Span(*origin_key, event.time, last + 1))
    if not to_check:
        return
    query_spans = [span for ranges in to_check.values() for span in spans.merge(ranges)]
    stored = defaultdict(list)
    # "Unmerged" means that a reading and a later correction of it are returned as separate readings.
    for span, readings in zip(query_spans, series.read_unmerged(connection, query_spans), strict=True):
        stored[span.location, span.source].append(readings)
    # When a reading is corrected, a background worker deletes the old one and keeps only its hash, called a
    # fingerprint. That can happen between these two queries, so the fingerprints are read last.
    known_fingerprints = fingerprints.within(connection, query_spans)

    by_origin: defaultdict[Origin, dict[int, ReadingEvent]] = defaultdict(dict)
    for position, event in enumerate(events):
        if event and (origin := Origin(event.location, event.source)) in to_check:
            by_origin[origin][position] = event
    for origin, origin_events in by_origin.items():
        origin_retractions = retracted.get(origin, ())
        new = all_columns(origin_events.values())
        is_duplicate = _duplicate_mask(unretracted(concatenate(stored[origin]), origin_retractions), new)
        is_duplicate |= fingerprints.known_mask(known_fingerprints, origin, new, origin_retractions)
        start = 0
        for position, event in origin_events.items():
            event_rows = np.arange(start, start := start + (1 if isinstance(event, Reading) else event.count))
            if not event.id:
                events[position] = _reduced_to(event, new.take(event_rows[~is_duplicate[event_rows]]))


def _duplicate_mask(stored: Columns, new: Columns) -> NDArray[np.bool_]:
    """Returns a mask of the new readings that equal a stored reading or an earlier new one."""
    both = concatenate([stored, new])
    # The altimeter column is derived on arrival, so it is not compared.
    sent_values = both.values[[name != ALTIMETER for name in both.names]]
    # Readings are compared as bytes, so zeros and NaNs are normalised to remove differences in sign.
    contents = np.vstack([both.times, np.where(np.isnan(sent_values), np.inf, sent_values + 0.0)])
    is_duplicate = np.ones(len(both), np.bool_)
    as_bytes = np.ascontiguousarray(contents.T).view(f"V{8 * len(contents)}").ravel()
    is_duplicate[np.unique(as_bytes, return_index=True)[1]] = False
    return is_duplicate[len(stored) :]
