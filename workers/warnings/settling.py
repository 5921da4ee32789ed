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

ALERTS_PER_BATCH = 100
# An episode is retained this long after it ends, so that a late copy of a cancelled warning raises no alert.
RETENTION = 7 * DAY


async def settle(connections: Connections, id: str, location_count: int, now: Millis) -> bool:
    """Raises, updates and ends the episode's alerts so that they match its active hazards.

    `location_count` is the number of locations, counted before this call. Returns False if the episode
    changed in the meantime, in which case it stays due.
    """
    database = connections.database
    if not (episode := await database.read(warnings.episode, id)):
        return True
    active_hazards = standing(episode.held, now)
    wanted: dict[str, Standing] = {}
    for active in reversed(active_hazards):
        wanted |= dict.fromkeys(await covered(database, active), active)
        await asyncio.sleep(0)
    current: list[Alert] = []
    for start in range(0, len(episode.alerts), ALERTS_PER_BATCH):
        current += (
            await database.read(alerts.by_ids, episode.alerts[start : start + ALERTS_PER_BATCH])
        ).values()
        await asyncio.sleep(0)
    changes = _alert_changes(episode, current, wanted, now)
    due_at = min((active.until for active in active_hazards), default=_last_activity(episode) + RETENTION)

    def write(connection: Connection, version: int, batch: Sequence[Change], is_last: bool) -> bool:
        if not warnings.advance(connection, id, version):
            return False
        ended = {alert.id for _, alert in batch if alert.end_reason}
        warnings.note_alerts(connection, id, {alert.id for _, alert in batch} - ended, ended)
        if is_last and due_at <= now:
            warnings.forget(connection, id)
        elif is_last:
            warnings.rest(
                connection,
                id,
                due_at,
                location_count if any(active.hazard.shapes for active in active_hazards) else None,
            )
        connections.log.stage(connection, alerts.record(connection, batch, now))
        return True

    version, batch = episode.version, list(islice(changes, ALERTS_PER_BATCH))
    while True:
        next_batch = list(islice(changes, ALERTS_PER_BATCH))
        is_written = await database.write(write, version, batch, not next_batch)
        if not (is_written and next_batch):
            return is_written
        version, batch = version + 1, next_batch


def _alert_changes(
    episode: Episode, current: Sequence[Alert], wanted: Mapping[str, Standing], now: Millis
) -> Iterator[Change]:
    """Yields the changes that turn the `current` alerts into the `wanted` hazard at each location."""
    unraised, early_reason = dict(wanted), early_end(episode.held, now)
    # After two episodes are merged, both may have an alert at one location. The older episode's alert is
    # kept.
    for alert in sorted(current, key=lambda alert: (alert.episode_id != episode.id, alert.id)):
        if active := unraised.pop(alert.location, None):
            if (updated := _build_alert(alert.id, episode.id, alert.location, active)) != alert:
                yield Change(AlertChange.UPDATED, updated)
        elif alert.ends_at is not None and alert.ends_at <= now:
            yield Change(AlertChange.ENDED, replace(alert, end_reason=EndReason.EXPIRED, updated_at=now))
        else:
            yield Change(
                AlertChange.ENDED, replace(alert, end_reason=early_reason, ends_at=now, updated_at=now)
            )
    for location, active in unraised.items():
        yield Change(
            AlertChange.RAISED,
            _build_alert(warnings.short_id(episode.id, location), episode.id, location, active),
        )


def _build_alert(id: str, episode: str, location: str, active: Standing) -> Alert:
    hazard = active.hazard
    return Alert(
        id=id,
        episode_id=episode,
        location=location,
        kind=AlertKind.OFFICIAL,
        severity=hazard.severity,
        headline=hazard.headline,
        source=hazard.source,
        starts_at=hazard.starts_at,
        updated_at=active.bulletin.sent_at,
        description=hazard.description,
        ends_at=hazard.ends_at,
        event=hazard.event,
        instruction=hazard.instruction,
        area_description=hazard.area_description,
    )


def _last_activity(episode: Episode) -> Millis:
    """Returns the latest time at which one of the episode's bulletins arrived or one of its hazards ends."""
    return max(
        max([stored.received_at, *map(stored.end_of, stored.bulletin.hazards)]) for stored in episode.held
    )
