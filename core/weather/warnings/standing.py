"""Which of a warning's bulletins still stand. It depends on which have come, and never on their order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import takewhile
from typing import NamedTuple

from core.clock import DAY, Millis
from core.weather.alerts import EndReason
from core.weather.warnings.bulletins import Bulletin, Hazard

# A hazard with no end lasts until it is cancelled, but the cancellation may never reach us.
LONGEST_OPEN = 30 * DAY


class Held(NamedTuple):
    bulletin: Bulletin
    received_at: Millis
    withdrawn: bool

    def end_of(self, hazard: Hazard) -> Millis:
        return self.received_at + LONGEST_OPEN if hazard.ends_at is None else hazard.ends_at


class Standing(NamedTuple):
    hazard: Hazard
    bulletin: Bulletin
    until: Millis
    lifted: frozenset[str]
    """The zones that later bulletins have taken from it."""


def standing(episode: Sequence[Held], now: Millis) -> list[Standing]:
    """Where several cover a location, the first is its alert: the most severe, and then the newest."""
    by_id = {held.bulletin.id: held.bulletin for held in episode}
    newest_first = sorted(by_id.values(), key=lambda one: -one.sent_at)
    naming: defaultdict[str, list[Bulletin]] = defaultdict(list)
    for bulletin in newest_first:
        for id in bulletin.references:
            naming[id].append(bulletin)
    found = []
    for held in episode:
        live = [hazard for hazard in held.bulletin.hazards if held.end_of(hazard) > now]
        if not live or held.withdrawn:
            continue
        later = _successors(held.bulletin, naming[held.bulletin.id], newest_first, by_id)
        if (lifted := _lifted(held.bulletin, later)) is not None:
            found += [Standing(hazard, held.bulletin, held.end_of(hazard), lifted) for hazard in live]
    return sorted(found, key=lambda one: (-one.hazard.severity.rank, -one.bulletin.sent_at, one.bulletin.id))


def early_end(episode: Sequence[Held], now: Millis) -> EndReason:
    """Why an alert ends that has not reached the end it announced."""
    newest = max(episode, key=lambda held: (held.bulletin.sent_at, held.bulletin.id))
    if newest.bulletin.ending:
        return newest.bulletin.ending
    is_over = all(newest.end_of(hazard) <= now for hazard in newest.bulletin.hazards)
    return EndReason.EXPIRED if is_over else EndReason.CANCELLED


def _successors(
    bulletin: Bulletin,
    naming: Sequence[Bulletin],
    newest_first: Sequence[Bulletin],
    by_id: Mapping[str, Bulletin],
) -> Iterator[Bulletin]:
    """The likeliest to replace it come first, so that a long chain of updates is not searched for each."""
    yield from (other for other in naming if other is not bulletin)
    ancestors = cache(partial(_ancestors, bulletin, by_id))
    for other in takewhile(lambda other: other.sent_at > bulletin.sent_at, newest_first):
        same_series = other.series is not None and other.series == bulletin.series
        # Some issuers go on referencing only the first bulletin.
        if same_series or (other.references and ancestors().issuperset(other.references)):
            yield other


def _lifted(bulletin: Bulletin, successors: Iterable[Bulletin]) -> frozenset[str] | None:
    """None if nothing is left of it."""
    lifted: set[str] = set()
    for other in successors:
        lifted.update(other.zones)
        names_it = bulletin.id in other.references
        if _replaces_whole(other, bulletin, names_it) or lifted.issuperset(bulletin.zones):
            return None
    return frozenset(lifted)


def _replaces_whole(later: Bulletin, earlier: Bulletin, names_it: bool) -> bool:
    if not later.zones or not earlier.zones:
        return True
    if not later.ending:
        return names_it or any(hazard.shapes for hazard in later.hazards)
    # Only zones can make a cancellation partial: the polygon on NWS's is the part that goes on.
    return names_it and not later.series and not set(later.zones) < set(earlier.zones)


def _ancestors(bulletin: Bulletin, by_id: Mapping[str, Bulletin]) -> set[str]:
    found: set[str] = set()
    waiting = list(bulletin.references)
    while waiting:
        if (id := waiting.pop()) not in found:
            found.add(id)
            waiting += by_id[id].references if id in by_id else ()
    return found
