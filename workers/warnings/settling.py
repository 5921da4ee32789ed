"""Makes an episode's alerts agree with its bulletins. It may run twice, or in two processes at once."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace
from sqlalchemy import Connection

from core.clock import DAY, Millis
from core.connections import Connections
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, EndReason
from core.weather.warnings.standing import Standing, early_end, standing
from stores import alerts, warnings
from stores.warnings import Episode
from workers.warnings.matching import covered

ALERTS_AT_ONCE = 100
# A cancellation is kept well past its warning, whose copies may still come.
KEEP = 7 * DAY


async def settle(connections: Connections, id: str, among: int, now: Millis) -> bool:
    """`among` is the count of locations, taken before. False if the episode changed, and so stays due."""
    database = connections.database
    if not (episode := await database.read(warnings.episode, id)):
        return True
    live = standing(episode.held, now)
    wanted: dict[str, Standing] = {}
    for one in reversed(live):
        wanted |= dict.fromkeys(await covered(database, one), one)
        await asyncio.sleep(0)
    current: list[Alert] = []
    for start in range(0, len(episode.alerts), ALERTS_AT_ONCE):
        current += (
            await database.read(alerts.by_ids, episode.alerts[start : start + ALERTS_AT_ONCE])
        ).values()
        await asyncio.sleep(0)
    changes = _changes(episode, current, wanted, now)
    due_at = min((one.until for one in live), default=_last_moment(episode) + KEEP)

    def write(connection: Connection, version: int, some: Sequence[Change], is_last: bool) -> bool:
        if not warnings.advance(connection, id, version):
            return False
        ended = {alert.id for _, alert in some if alert.end_reason}
        warnings.note_alerts(connection, id, {alert.id for _, alert in some} - ended, ended)
        if is_last and due_at <= now:
            warnings.forget(connection, id)
        elif is_last:
            warnings.rest(connection, id, due_at, among if any(one.hazard.shapes for one in live) else None)
        connections.log.stage(connection, alerts.record(connection, some, now))
        return True

    version, some = episode.version, list(islice(changes, ALERTS_AT_ONCE))
    while True:
        following = list(islice(changes, ALERTS_AT_ONCE))
        is_written = await database.write(write, version, some, not following)
        if not (is_written and following):
            return is_written
        version, some = version + 1, following


def _changes(
    episode: Episode, current: Sequence[Alert], wanted: Mapping[str, Standing], now: Millis
) -> Iterator[Change]:
    unraised, early = dict(wanted), early_end(episode.held, now)
    # Two episodes that turn out to be one may both have an alert at a location. The elder's stays.
    for alert in sorted(current, key=lambda alert: (alert.episode_id != episode.id, alert.id)):
        if one := unraised.pop(alert.location, None):
            if (renewed := _alert(alert.id, episode.id, alert.location, one)) != alert:
                yield Change(AlertChange.UPDATED, renewed)
        elif alert.ends_at is not None and alert.ends_at <= now:
            yield Change(AlertChange.ENDED, replace(alert, end_reason=EndReason.EXPIRED, updated_at=now))
        else:
            yield Change(AlertChange.ENDED, replace(alert, end_reason=early, ends_at=now, updated_at=now))
    for location, one in unraised.items():
        yield Change(
            AlertChange.RAISED, _alert(warnings.short_id(episode.id, location), episode.id, location, one)
        )


def _alert(id: str, episode: str, location: str, one: Standing) -> Alert:
    hazard = one.hazard
    return Alert(
        id=id,
        episode_id=episode,
        location=location,
        kind=AlertKind.OFFICIAL,
        severity=hazard.severity,
        headline=hazard.headline,
        source=hazard.source,
        starts_at=hazard.starts_at,
        updated_at=one.bulletin.sent_at,
        description=hazard.description,
        ends_at=hazard.ends_at,
        event=hazard.event,
        instruction=hazard.instruction,
        area_description=hazard.area_description,
    )


def _last_moment(episode: Episode) -> Millis:
    return max(max([held.received_at, *map(held.end_of, held.bulletin.hazards)]) for held in episode.held)
