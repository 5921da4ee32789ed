"""Seals recent readings: moves them from the `recent_readings` table into chunks (compressed rows).

The same transaction adds them to their hourly, daily and monthly summaries. An origin is a location together
with a source (a station or a provider). A version is a reading's sequence number within its origin. A `Span`
is a range of one origin's versions or times.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from core import clock
from core.events.changes import tag
from core.weather.batches import unretracted
from core.weather.columns import Columns, concatenate
from stores import cache_tags
from stores.history.spans import Origin, Span
from stores.readings import chunks, recent, retractions
from workers.history import rollups


def seal(connection: Connection, versions: Sequence[Span]) -> set[str]:
    """Seals the readings in these ranges of versions, and returns the cache tags to evict.

    It is idempotent, because readings that were sealed earlier are no longer in `recent_readings`.
    """
    unsealed = defaultdict(list)
    for span, readings in zip(versions, recent.pop(connection, versions), strict=True):
        unsealed[Origin(span.location, span.source)].append(readings)
    changed = add_readings(connection, {origin: concatenate(batches) for origin, batches in unsealed.items()})
    # A reading can change the history of its own hour and day and of later ones, but nothing earlier. So
    # cached responses about older history (the tag `past`) are evicted only by an old reading.
    past_before = clock.now() - cache_tags.PAST_HISTORY_AGE
    return {
        *(tag("history", span.location) for span in changed),
        *(tag("past", span.location) for span in changed if span.start < past_before),
    }


def add_readings(connection: Connection, by_origin: Mapping[Origin, Columns]) -> list[Span]:
    """Adds readings that are not in any chunk yet, and returns the time spans that they cover.

    Readings that have been retracted (deleted) are left out.
    """
    retracted = retractions.by_origin(connection, {origin.location for origin in by_origin})
    remaining = {origin: unretracted(readings, retracted[origin]) for origin, readings in by_origin.items()}
    new_readings = {origin: readings.in_order() for origin, readings in remaining.items() if len(readings)}
    if not new_readings:
        return []
    zones = rollups.time_zones_of(connection, {origin.location for origin in new_readings})
    added = chunks.add(connection, new_readings)
    # `add_to_hours` and `recompute_hours` record here the days that they change.
    days: rollups.DayChanges = {}
    # `added` holds (span, tail) pairs. If the span's readings are newer than all stored ones, `tail` holds
    # their chunk's earlier readings followed by the new ones, and they can simply be added to the hourly
    # summaries. For late readings, `tail` is None.
    # `trimmed` lists the hours that must be recomputed instead, because some of their readings have expired.
    trimmed = rollups.add_to_hours(connection, {span: tail for span, tail in added if tail}, zones, days)
    # The other readings arrived late, so their hours are recomputed. So are the hours of their dependents:
    # the next few readings, whose rain and lightning amounts are derived from earlier readings.
    late = rollups.with_dependents(connection, [span for span, tail in added if not tail])
    rollups.recompute_hours(connection, [*trimmed, *late], zones, days)
    rollups.update_days(connection, days, zones)
    return [addition.span for addition in added]
