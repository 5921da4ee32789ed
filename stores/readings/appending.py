"""Tells new readings from repeats, gives them their versions, and stores them as recent readings.

A reading is a repeat if one with the same source, time and values was stored before. A reading that came with
an idempotency key is a repeat only if that key was seen before.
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
from core.weather.batches import all_columns, columns_of, unretracted, with_only
from core.weather.columns import Columns, concatenate
from core.weather.events import ALTIMETER, Reading, ReadingBatch, Retraction, content_id, event_id
from stores import fingerprints, retractions
from stores.history import spans
from stores.history.spans import FOREVER, Origin, Span
from stores.readings import recent, series

Arrival = Reading | ReadingBatch
Retractions = Mapping[Origin, Sequence[Retraction]]

streams = Table(
    "reading_streams",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("newest_time", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
keys = Table(
    "idempotency_keys",
    metadata,
    Column("location", Key, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)


def append(connection: Connection, arrivals: Sequence[Arrival]) -> list[Arrival | None]:
    """Returns what is new of each, with its version. The caller holds the locations' locks."""
    retracted = retractions.by_origin(connection, {one.location for one in arrivals})
    left: list[Arrival | None] = (
        [_unretracted(one, retracted) for one in arrivals] if retracted else [*arrivals]
    )
    _drop_known_keys(connection, left, retracted)

    origins = {(one.location, one.source) for one in left if one}
    heads = {row[:2]: (row[2], row[3]) for row in rows.get(connection, streams, origins)}
    _drop_repeats(connection, left, {key: newest for key, (_, newest) in heads.items()}, retracted)

    moved = {}
    for position, one in enumerate(left):
        if one:
            key = one.location, one.source
            version, newest = heads.get(key, (0, -FOREVER))
            count, last = (1, one.time) if isinstance(one, Reading) else (one.count, one.last_time)
            heads[key] = moved[key] = version + count, max(newest, last)
            left[position] = replace(one, id="", version=version + 1)
    recent.add(connection, [one for one in left if one])
    rows.put(connection, streams, [(*key, *head) for key, head in moved.items()])
    return left


def origins_at(connection: Connection, location: str) -> list[Origin]:
    """The sources that ever had a reading there."""
    found = rows.get(connection, streams, [(location,)], by=("location",))
    return sorted(Origin(*row[:2]) for row in found)


def expire_keys(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Drops some of those that arrived earlier. Returns whether there were any."""
    old = select(keys.c.location, keys.c.id).where(keys.c.location == location, keys.c.received_at < before)
    found = [tuple(row) for row in connection.execute(old.limit(limit))]
    rows.remove(connection, keys, found)
    return bool(found)


def key_number(id: str) -> int:
    return int.from_bytes(fingerprints.of(id), signed=True)


def _unretracted(arrival: Arrival, retracted: Retractions) -> Arrival | None:
    own = retracted.get(Origin(arrival.location, arrival.source))
    if not own:
        return arrival
    if isinstance(arrival, Reading):
        return None if any(each.covers(arrival) for each in own) else arrival
    return _part_of(arrival, unretracted(columns_of(arrival), own))


def _part_of(arrival: Arrival, readings: Columns) -> Arrival | None:
    if not len(readings):
        return None
    return (
        arrival
        if isinstance(arrival, Reading) or len(readings) == arrival.count
        else with_only(arrival, readings)
    )


def _drop_known_keys(connection: Connection, arrivals: list[Arrival | None], retracted: Retractions) -> None:
    """Afterwards only those with a new key have an id."""
    keyed = {}
    for position, one in enumerate(arrivals):
        if one and one.id:
            if isinstance(one, Reading) and one.id == content_id(one):
                arrivals[position] = replace(one, id="")
            else:
                spanning = _spanning(one, retracted)
                # Each retraction gives it another id, or sending it again would pass for a repeat.
                ids = [one.id, *(event_id(one.id, each.id) for each in spanning)]
                keyed[position] = one, spanning, [(one.location, key_number(id)) for id in ids]
    seen = {row[:2] for row in rows.get(connection, keys, {key for *_, own in keyed.values() for key in own})}
    new = []
    for position, (one, spanning, own) in keyed.items():
        if own[-1] in seen:
            arrivals[position] = None
            continue
        if isinstance(one, ReadingBatch) and (sent := [n for n, key in enumerate(own) if key in seen]):
            # Only what was deleted since it last came is new.
            readings = columns_of(one)
            times = readings.times
            deleted = [(times >= each.start) & (times < each.end) for each in spanning[sent[-1] :]]
            arrivals[position] = _part_of(one, readings.take(np.any(deleted, axis=0)))
        seen.add(own[-1])
        new.append((*own[-1], one.received_at))
    rows.put_new(connection, keys, new)


def _spanning(arrival: Arrival, retracted: Retractions) -> list[Retraction]:
    """The earlier retractions that reach into it, oldest first."""
    own = retracted.get(Origin(arrival.location, arrival.source), ())
    earlier = [each for each in own if each.spans(arrival) and each.received_at < arrival.received_at]
    return sorted(earlier, key=lambda each: (each.received_at, each.id))


def _drop_repeats(
    connection: Connection,
    arrivals: list[Arrival | None],
    newest: dict[tuple[str, str], Millis],
    retracted: Retractions,
) -> None:
    """A reading that is later than all others of its source is new, so the usual one needs no look-up."""
    doubtful: defaultdict[Origin, list[Span]] = defaultdict(list)
    for one in arrivals:
        if one:
            key, last = (one.location, one.source), one.time if isinstance(one, Reading) else one.last_time
            before = newest.get(key, -FOREVER)
            newest[key] = max(before, last)
            is_later = one.time > before and (isinstance(one, Reading) or not one.unordered)
            if not (is_later or one.id):
                doubtful[Origin(*key)].append(Span(*key, one.time, last + 1))
    if not doubtful:
        return
    wanted = [span for own in doubtful.values() for span in spans.joined(own)]
    stored = defaultdict(list)
    for span, found in zip(wanted, series.arrivals(connection, wanted), strict=True):
        stored[span[:2]].append(found)
    # Read last, since sealing moves a superseded reading from the chunks to here.
    known = fingerprints.within(connection, wanted)

    by_origin: defaultdict[Origin, dict[int, Arrival]] = defaultdict(dict)
    for position, one in enumerate(arrivals):
        if one and (origin := Origin(one.location, one.source)) in doubtful:
            by_origin[origin][position] = one
    for origin, own in by_origin.items():
        its_retractions = retracted.get(origin, ())
        new = all_columns(own.values())
        is_repeat = _repeats(unretracted(concatenate(stored[origin]), its_retractions), new)
        is_repeat |= fingerprints.found_in(known, origin, new, its_retractions)
        start = 0
        for position, one in own.items():
            rows_of_it = np.arange(start, start := start + (1 if isinstance(one, Reading) else one.count))
            if not one.id:
                arrivals[position] = _part_of(one, new.take(rows_of_it[~is_repeat[rows_of_it]]))


def _repeats(stored: Columns, new: Columns) -> NDArray[np.bool_]:
    """Which of the new readings equal a stored one, or an earlier new one."""
    both = concatenate([stored, new])
    sent = both.values[[name != ALTIMETER for name in both.names]]
    # Equal readings must have equal bytes, whatever the sign of a zero or of a NaN.
    contents = np.vstack([both.times, np.where(np.isnan(sent), np.inf, sent + 0.0)])
    is_repeat = np.ones(len(both), np.bool_)
    as_bytes = np.ascontiguousarray(contents.T).view(f"V{8 * len(contents)}").ravel()
    is_repeat[np.unique(as_bytes, return_index=True)[1]] = False
    return is_repeat[len(stored) :]
