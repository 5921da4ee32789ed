"""Determines which hazards of an official warning are still active.

A warning consists of bulletins (the original message, updates and cancellations), together called an episode.
Each bulletin lists hazards, such as wind or flooding, and the zones (such as counties) that it concerns. The
result depends on which bulletins have arrived, but never on their order.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from core.clock import DAY, Millis
from core.weather.alerts import EndReason
from core.weather.warnings.all_clears import clearing_times, remainder
from core.weather.warnings.bulletins import Bulletin, Hazard

# A hazard without an end time expires after this long, because its cancellation may never be received.
MAX_OPEN_ENDED_DURATION = 30 * DAY


class StoredBulletin(NamedTuple):
    bulletin: Bulletin
    received_at: Millis
    withdrawn: bool
    """True if the bulletin has disappeared from its issuer's feed."""

    def end_of(self, hazard: Hazard) -> Millis:
        return self.received_at + MAX_OPEN_ENDED_DURATION if hazard.ends_at is None else hazard.ends_at


class ActiveHazard(NamedTuple):
    hazard: Hazard
    """One of the bulletin's hazards, without the areas in which all-clears have ended it."""
    bulletin: Bulletin
    until: Millis
    """When the hazard ends, in some or all of its areas."""
    lifted: frozenset[str]
    """The zones for which later bulletins have cancelled or replaced the hazard."""


def find_active_hazards(episode: Sequence[StoredBulletin], now: Millis) -> list[ActiveHazard]:
    """Returns the episode's active hazards, the most severe first and then the newest.

    If several hazards cover a location, the first one becomes its alert.
    """
    by_id = {stored.bulletin.id: stored.bulletin for stored in episode}
    newest_first = sorted(by_id.values(), key=lambda entry: -entry.sent_at)
    referenced_by: defaultdict[str, list[Bulletin]] = defaultdict(list)
    for bulletin in newest_first:
        for id in bulletin.references:
            referenced_by[id].append(bulletin)
    active = []
    for stored in episode:
        unexpired = [hazard for hazard in stored.bulletin.hazards if stored.end_of(hazard) > now]
        if not unexpired or stored.withdrawn:
            continue
        later = _successors(stored.bulletin, referenced_by[stored.bulletin.id], newest_first, by_id)
        lifted = _lifted_zones(stored.bulletin, (other for other in later if not other.is_all_clear))
        if lifted is None:
            continue
        for hazard in unexpired:
            times = clearing_times(hazard, stored.bulletin, referenced_by[stored.bulletin.id])
            cleared = {key for key, time in times.items() if time <= now}
            if rest := remainder(hazard, stored.bulletin, cleared):
                until = min([stored.end_of(hazard), *(time for time in times.values() if time > now)])
                active.append(
                    ActiveHazard(rest, _with_rest(stored.bulletin, hazard, rest), until, lifted | cleared)
                )
    return sorted(
        active, key=lambda entry: (-entry.hazard.severity.rank, -entry.bulletin.sent_at, entry.bulletin.id)
    )


def early_end_reason(episode: Sequence[StoredBulletin], now: Millis) -> EndReason:
    """Returns the end reason for an alert that ends before its announced end time."""
    newest = max(episode, key=lambda stored: (stored.bulletin.sent_at, stored.bulletin.id))
    # Only a cancellation has an `ending`, which is its end reason.
    if newest.bulletin.ending:
        return newest.bulletin.ending
    is_over = all(newest.end_of(hazard) <= now for hazard in newest.bulletin.hazards)
    return EndReason.EXPIRED if is_over else EndReason.CANCELLED


def _with_rest(bulletin: Bulletin, hazard: Hazard, rest: Hazard) -> Bulletin:
    """Returns the bulletin with the hazard's remainder in its place."""
    if rest is hazard:
        return bulletin
    return replace(bulletin, hazards=tuple(rest if own is hazard else own for own in bulletin.hazards))


def _successors(
    bulletin: Bulletin,
    referenced_by: Sequence[Bulletin],
    newest_first: Sequence[Bulletin],
    by_id: Mapping[str, Bulletin],
) -> Iterator[Bulletin]:
    """Yields the later bulletins that update or cancel this one.

    Those that reference it directly come first. They are the most likely to replace it, so the caller can
    usually stop before a long chain of updates is searched.
    """
    yield from (other for other in referenced_by if other is not bulletin)
    ancestors = cache(partial(_ancestors, bulletin, by_id))
    for other in takewhile(lambda other: other.sent_at > bulletin.sent_at, newest_first):
        # `series` is an id that the US National Weather Service gives to all bulletins of one warning.
        same_series = other.series is not None and other.series == bulletin.series
        # Some issuers reference only the first bulletin in every update.
        if same_series or (other.references and ancestors().issuperset(other.references)):
            yield other


def _lifted_zones(bulletin: Bulletin, successors: Iterable[Bulletin]) -> frozenset[str] | None:
    """Returns the zones that the successors remove from the bulletin, or None if they replace it all."""
    lifted: set[str] = set()
    for other in successors:
        lifted.update(other.zones)
        references_earlier = bulletin.id in other.references
        if _replaces_whole(other, bulletin, references_earlier) or lifted.issuperset(bulletin.zones):
            return None
    return frozenset(lifted)


def _replaces_whole(later: Bulletin, earlier: Bulletin, references_earlier: bool) -> bool:
    """Returns whether the later bulletin replaces the earlier one everywhere, not only in its own zones."""
    if not later.zones or not earlier.zones:
        return True
    # An update (which has no `ending`) is partial only if it neither references the earlier bulletin nor has
    # `shapes` (polygons or circles).
    if not later.ending:
        return references_earlier or any(hazard.shapes for hazard in later.hazards)
    # A cancellation's shapes are ignored, because the US National Weather Service uses them for the area in
    # which the warning continues. A cancellation is partial if it does not reference the earlier bulletin,
    # belongs to a `series`, or lists only some of the earlier bulletin's zones.
    return references_earlier and not later.series and not set(later.zones) < set(earlier.zones)


def _ancestors(bulletin: Bulletin, by_id: Mapping[str, Bulletin]) -> set[str]:
    """Returns the ids of the bulletins that this one references, directly or through others."""
    ancestors: set[str] = set()
    pending = list(bulletin.references)
    while pending:
        if (id := pending.pop()) not in ancestors:
            ancestors.add(id)
            pending += by_id[id].references if id in by_id else ()
    return ancestors
