"""Counts the official warnings that reach nobody, because Barograph cannot tell where they apply.

Such a warning has no polygon or circle, and no location or watched area is in any of its zones.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from core.clock import Millis
from core.weather.warnings.bulletins import Hazard
from core.weather.warnings.hazards import find_active_hazards
from stores.alerts import areas, warnings, zone_names, zones

EXAMPLE_ZONES = 3


class Unplaced(NamedTuple):
    warnings: int
    without_shapes: int
    """How many warnings have no shape, whether or not they could be placed."""
    examples: list[str]
    """A few of the unplaced warnings' zones, with their names."""

    def describe(self) -> str:
        subject, owner = (
            ("1 warning", "its") if self.warnings == 1 else (f"{self.warnings:,} warnings", "their")
        )
        examples = f", such as {', '.join(self.examples)}" if self.examples else ""
        return (
            f"{subject} could be placed nowhere, because no location or watched area is in {owner} zones"
            f"{examples}; see `barograph location zones --help`"
        )


def among_active(connection: Connection, now: Millis) -> Unplaced:
    episodes = warnings.episodes.c
    # `matched_among` is set for an episode that has an active shape.
    ids = connection.scalars(select(episodes.id).where(~episodes.has_ended, episodes.matched_among.is_(None)))
    active = []
    for episode in filter(None, [warnings.get_episode(connection, id) for id in ids.all()]):
        if hazards := [entry.hazard for entry in find_active_hazards(episode.bulletins, now)]:
            active.append(hazards)
    return among(connection, active)


def among(connection: Connection, hazards_by_warning: Sequence[Sequence[Hazard]]) -> Unplaced:
    codes_by_warning = [
        {code for hazard in hazards for code in hazard.zones}
        for hazards in hazards_by_warning
        if not any(hazard.shapes for hazard in hazards)
    ]
    codes = set[str]().union(*codes_by_warning)
    in_use = set(connection.scalars(select(zones.zones.c.code).distinct()))
    in_use.update(areas.watched_zones(connection, codes - in_use))
    unplaced = [own for own in codes_by_warning if own.isdisjoint(in_use)]
    unplaced_codes = set[str]().union(*unplaced)
    named = zone_names.by_codes(connection, unplaced_codes)
    examples = [f"{code} ({named[code].name})" for code in sorted(named)] or sorted(unplaced_codes)
    return Unplaced(len(unplaced), len(codes_by_warning), examples[:EXAMPLE_ZONES])
