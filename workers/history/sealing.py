"""Moves recent readings into chunks, and adds them to their hours, days and months, all in one write."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from core import clock
from core.changes import tag
from core.weather.batches import unretracted
from core.weather.columns import Columns, concatenate
from stores import retractions, tags
from stores.history.spans import Origin, Span
from stores.readings import chunks, recent
from workers.history import totals


def seal(connection: Connection, versions: Sequence[Span]) -> set[str]:
    """Takes spans of versions, and returns the tags to announce. Those that were sealed before are gone."""
    taken = defaultdict(list)
    for span, readings in zip(versions, recent.take(connection, versions), strict=True):
        taken[Origin(*span[:2])].append(readings)
    changed = add_readings(connection, {origin: concatenate(own) for origin, own in taken.items()})
    # A reading alters its own hour and day, and the rain of later counts, but nothing earlier.
    settled = clock.now() - tags.SETTLED_AFTER
    return {
        *(tag("history", span.location) for span in changed),
        *(tag("past", span.location) for span in changed if span.start < settled),
    }


def add_readings(connection: Connection, by_origin: Mapping[Origin, Columns]) -> list[Span]:
    """Takes readings that no chunk has. Returns the spans of time that they lie in."""
    retracted = retractions.by_origin(connection, {origin.location for origin in by_origin})
    left = {origin: unretracted(own, retracted[origin]) for origin, own in by_origin.items()}
    new = {origin: own.in_order() for origin, own in left.items() if len(own)}
    if not new:
        return []
    zones = totals.zones_of(connection, {origin.location for origin in new})
    added = chunks.add(connection, new)
    days: totals.DayChanges = {}
    trimmed = totals.fold(connection, {span: tail for span, tail in added if tail}, zones, days)
    late = totals.with_dependents(connection, [span for span, tail in added if not tail])
    totals.recompute(connection, [*trimmed, *late], zones, days)
    totals.update_days(connection, days, zones)
    return [one.span for one in added]
