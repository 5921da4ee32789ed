"""What the archive keeps of an event.

Which names the cap turns away depends on the order of arrival, which files by minute do not keep. So
records hold just what was counted, and a rebuild only has to add them up.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator

from msgspec.structs import replace

from core.clock import MINUTE, Millis
from core.traffic import Kind, Totals, TrafficEvent


def as_counted(
    events: Iterable[TrafficEvent], counted: Container[tuple[Kind, Millis, str]]
) -> Iterator[TrafficEvent]:
    """Reduces the events to the names that were counted. `counted` holds each counted (kind, minute, name).

    Trending limits the number of distinct names, and which ones it rejects depends on the order of arrival.
    The archive's files do not preserve that order, so they hold only what was counted, and a rebuild just
    adds it up.
    """
    for event in events:
        minute = event.time - event.time % MINUTE
        if isinstance(event, Totals):
            counts: Counter[str] = Counter()
            for name, count in event.counts.items():
                if (event.kind, minute, name) in counted:
                    counts[name] += count
                elif event.kind is Kind.LOCATION and (event.kind, minute, name.upper()) in counted:
                    counts[name.upper()] += count
            if counts:
                yield replace(event, counts=dict(counts))
        elif (Kind.OPERATION, minute, event.operation) in counted:
            yield event
