"""Stores the bulletins of official weather warnings, grouped into episodes.

A bulletin is one message from a weather service, and an episode is one warning with all its updates and
cancellations. A change marks the episode as due. The warnings worker then reconciles it: it finds the
locations in the warning's area, and raises, updates or ends their alerts.
"""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    Row,
    Table,
    false,
    func,
    select,
)

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.warnings.all_clears import area_keys, with_all_clears
from core.weather.warnings.bulletins import Bulletin, WarningEvent
from core.weather.warnings.hazards import StoredBulletin
from core.weather.warnings.reissues import is_same_warning
from core.weather.warnings.shapes import Bounds
from stores.alerts import all_clears

episodes = Table(
    "warning_episodes",
    metadata,
    Column("id", Key, primary_key=True),
    Column("began_at", BigInteger, nullable=False),
    # An optimistic lock. It increases with every change that affects the episode's alerts, so alert changes
    # that were computed from older data are not written.
    Column("version", Integer, nullable=False),
    # When the episode must next be reconciled. 0 means at once.
    Column("due_at", BigInteger, nullable=False, index=True),
    # While the episode has an active polygon or circle: the total number of locations when that shape was
    # last matched against them. If locations have been added since, it is matched again.
    Column("matched_among", Integer, index=True),
    # True if the episode had no active hazard when it was last reconciled, and has not changed since.
    Column("has_ended", Boolean, nullable=False, server_default=false()),
)
bulletins = Table(
    "warning_bulletins",
    metadata,
    Column("id", Key, primary_key=True),
    Column("episode", Key, nullable=False, index=True),
    Column("received_at", BigInteger, nullable=False),
    # The issuer's list of active warnings in which the bulletin was found, if any. A bulletin is withdrawn
    # when it disappears from that feed.
    Column("feed", Key, index=True),
    Column("withdrawn", Boolean, nullable=False),
    Column("body", LargeBinary, nullable=False),
)
# Maps identifiers to their episode: the ids of its bulletins, including referenced ones that have not arrived
# yet, and their `series` (the US National Weather Service's identifier of the whole warning).
names = Table(
    "warning_names",
    metadata,
    Column("name", Key, primary_key=True),
    Column("episode", Key, nullable=False, index=True),
)
# The codes of the warning zones (predefined areas, such as counties) that each episode's bulletins mention.
named_zones = Table(
    "warning_zones",
    metadata,
    Column("episode", Key, primary_key=True),
    Column("code", Key, primary_key=True, index=True),
)
# The active alerts of each episode.
episode_alerts = Table(
    "warning_alerts",
    metadata,
    Column("alert", Key, primary_key=True),
    Column("episode", Key, nullable=False, index=True),
)
# The bounding boxes of each episode's active shapes, which show the episodes that may cover a new point. A
# box that crosses the antimeridian is stored as two.
bounds = Table(
    "warning_bounds",
    metadata,
    Column("episode", Key, primary_key=True),
    *(Column(edge, Double, primary_key=True) for edge in ("south", "west", "north", "east")),
)
# The single locations that must be matched against an episode again. `token` changes each time one is queued.
rechecks = Table(
    "warning_rechecks",
    metadata,
    Column("episode", Key, primary_key=True),
    Column("location", Key, primary_key=True, index=True),
    Column("token", BigInteger, nullable=False),
)

_decode = msgspec.json.Decoder(Bulletin).decode


class Episode(NamedTuple):
    id: str
    version: int
    due_at: Millis
    bulletins: list[StoredBulletin]
    bounds: set[Bounds]


def short_id(*parts: str) -> str:
    return sha256("\n".join(parts).encode()).hexdigest()[:24]


def lock(connection: Connection) -> None:
    """Takes the one lock that covers all episodes, until the transaction ends."""
    rows.lock(connection, "warning-episodes", [""])


def add_events(connection: Connection, events: Sequence[WarningEvent], now: Millis) -> None:
    """Stores bulletins and withdrawals, and marks the episodes that they change as due."""
    lock(connection)
    for event in events:
        existing = next(iter(rows.get(connection, bulletins, [(event.id,)])), None)
        if existing is None:
            if isinstance(event, Bulletin):
                _add(connection, event, now)
            continue
        withdrawn = not isinstance(event, Bulletin)
        feed = (event.feed if isinstance(event, Bulletin) else None) or existing.feed
        if (feed, withdrawn) != (existing.feed, existing.withdrawn):
            update = bulletins.update().where(bulletins.c.id == event.id)
            connection.execute(update.values(feed=feed, withdrawn=withdrawn))
            make_due(connection, [existing.episode])


def make_due(connection: Connection, ids: Collection[str]) -> None:
    lock(connection)
    update = episodes.update().where(episodes.c.id.in_(ids))
    connection.execute(update.values(due_at=0, version=episodes.c.version + 1, has_ended=False))


def ids_in_feed(connection: Connection, feed: str) -> set[str]:
    """Returns the ids of the stored bulletins that are from this feed and have not been withdrawn from it."""
    return set(
        connection.scalars(select(bulletins.c.id).where(bulletins.c.feed == feed, ~bulletins.c.withdrawn))
    )


def any_names_zones(connection: Connection) -> bool:
    """Returns whether any warning that has not ended gives its area as zones."""
    query = select(named_zones.c.code).join(episodes, episodes.c.id == named_zones.c.episode)
    return connection.scalar(query.where(~episodes.c.has_ended).limit(1)) is not None


def count_locations(connection: Connection) -> int:
    # The table is given by name, because `stores.locations` imports this module.
    return connection.exec_driver_sql("SELECT count(*) FROM locations").scalar() or 0


def due(connection: Connection, now: Millis) -> list[str]:
    """Returns the episodes that are due, and those whose shapes were matched before a location was added."""
    ids = select(episodes.c.id).order_by(episodes.c.due_at)
    due_ids = list(connection.scalars(ids.where(episodes.c.due_at <= now)))
    lowest_count = connection.scalar(select(func.min(episodes.c.matched_among)))
    if lowest_count is not None and lowest_count < (count := count_locations(connection)):
        due_ids += connection.scalars(ids.where(episodes.c.matched_among < count))
    return list(dict.fromkeys(due_ids))


def get_episode(connection: Connection, id: str) -> Episode | None:
    if not (episode_rows := rows.get(connection, episodes, [(id,)])):
        return None
    stored = rows.get(connection, bulletins, [(id,)], by=("episode",))
    stored_bulletins = [_stored_bulletin(row) for row in stored]
    boxes = {row[1:] for row in rows.get(connection, bounds, [(id,)], by=("episode",))}
    [row] = episode_rows
    return Episode(id, row.version, row.due_at, stored_bulletins, boxes) if stored_bulletins else None


def with_shapes(connection: Connection, after: str, limit: int) -> dict[str, list[StoredBulletin]]:
    """Returns the bulletins of the next episodes that have an active polygon or circle, by episode id."""
    query = select(bounds.c.episode).distinct().where(bounds.c.episode > after).order_by(bounds.c.episode)
    found: dict[str, list[StoredBulletin]] = {id: [] for id in connection.scalars(query.limit(limit))}
    for row in rows.get(connection, bulletins, [(id,) for id in found], by=("episode",)):
        found[row.episode].append(_stored_bulletin(row))
    return found


def _stored_bulletin(row: Row[Any]) -> StoredBulletin:
    return StoredBulletin(_decode(row.body), row.received_at, bool(row.withdrawn))


def alert_ids(connection: Connection, id: str) -> list[str]:
    """Returns the ids of the episode's active alerts."""
    return [row.alert for row in rows.get(connection, episode_alerts, [(id,)], by=("episode",))]


def increment_version(connection: Connection, id: str, version: int) -> bool:
    """Increments the episode's version and marks the episode as due.

    Returns False, and changes nothing, if the stored version is no longer `version`.
    """
    lock(connection)
    update = episodes.update().where(episodes.c.id == id, episodes.c.version == version)
    return connection.execute(update.values(version=version + 1, due_at=0)).rowcount == 1


def update_alert_ids(
    connection: Connection, id: str, active: Collection[str], ended: Collection[str]
) -> None:
    rows.put(connection, episode_alerts, [(alert, id) for alert in active])
    forget_alerts(connection, ended)


def forget_alerts(connection: Connection, ids: Collection[str]) -> None:
    rows.remove(connection, episode_alerts, [(id,) for id in ids])


def set_bounds(connection: Connection, id: str, boxes: Collection[Bounds]) -> None:
    rows.remove(connection, bounds, [(id,)], by=("episode",))
    rows.put_new(connection, bounds, [(id, *box) for box in boxes])


def mark_reconciled(
    connection: Connection, id: str, until: Millis, matched_among: int | None, has_ended: bool
) -> None:
    """Records that the episode's alerts are up to date. It next becomes due at `until`."""
    update = episodes.update().where(episodes.c.id == id)
    connection.execute(update.values(due_at=until, matched_among=matched_among, has_ended=has_ended))


def delete_episode(connection: Connection, id: str) -> None:
    for table in (bulletins, names, named_zones, episode_alerts, bounds, rechecks):
        rows.remove(connection, table, [(id,)], by=("episode",))
    rows.remove(connection, episodes, [(id,)])


def _add(connection: Connection, bulletin: Bulletin, now: Millis) -> None:
    """Adds the bulletin to its episode. If it links several episodes, they are merged into the oldest."""
    if bulletin.all_clears:
        _add_all_clears(connection, bulletin, now)
        # Most of MeteoAlarm's messages are of this sort, and they need no episode.
        if not (bulletin.hazards or bulletin.references):
            return
    bulletin = all_clears.apply_stored(connection, bulletin)
    identifiers = {(name,) for name in (bulletin.id, bulletin.series, *bulletin.references) if name}
    linked = {(row.episode,) for row in rows.get(connection, names, identifiers)}
    # An area without a zone code is found by the hash of its shapes.
    keys = set[str]().union(*map(area_keys, bulletin.hazards))
    for episode, other in _from_sender(connection, bulletin.sender, keys):
        if (episode,) not in linked and is_same_warning(bulletin, other):
            linked.add((episode,))
    if related := rows.get(connection, episodes, linked):
        id, *younger = (row.id for row in sorted(related, key=lambda row: (row.began_at, row.id)))
        for other in younger:
            _merge(connection, other, id)
        make_due(connection, [id])
    else:
        id = short_id(bulletin.id)
        began_at, version, due_at, matched_among, has_ended = now, 0, 0, None, False
        rows.put_new(connection, episodes, [(id, began_at, version, due_at, matched_among, has_ended)])
    rows.put_new(connection, names, [(name, id) for (name,) in identifiers])
    rows.put_new(connection, named_zones, [(id, code) for code in keys.union(bulletin.zones)])
    rows.put_new(
        connection, bulletins, [(bulletin.id, id, now, bulletin.feed, False, msgspec.json.encode(bulletin))]
    )


def _add_all_clears(connection: Connection, bulletin: Bulletin, now: Millis) -> None:
    """Stores the bulletin's all-clears, and notes them in the stored bulletins whose hazards they end."""
    all_clears.add(connection, bulletin, now)
    keys = {key for all_clear in bulletin.all_clears for key in all_clear.keys}
    for episode, earlier in _from_sender(connection, bulletin.sender, keys):
        if (cleared := with_all_clears(earlier, bulletin.all_clears)) != earlier:
            update = bulletins.update().where(bulletins.c.id == earlier.id)
            connection.execute(update.values(body=msgspec.json.encode(cleared)))
            make_due(connection, [episode])


def _from_sender(
    connection: Connection, sender: str, keys: Collection[str]
) -> Iterator[tuple[str, Bulletin]]:
    """Yields the sender's bulletins, each after its episode's id, in the active episodes of these areas."""
    zone_rows = rows.get(connection, named_zones, [(key,) for key in keys], by=("code",))
    mentioning = rows.get(connection, episodes, {(row.episode,) for row in zone_rows})
    active = [(row.id,) for row in mentioning if not row.has_ended]
    for row in rows.get(connection, bulletins, active, by=("episode",)):
        if (bulletin := _decode(row.body)).sender == sender:
            yield row.episode, bulletin


def _merge(connection: Connection, id: str, into: str) -> None:
    for table in (bulletins, names, episode_alerts):
        connection.execute(table.update().where(table.c.episode == id).values(episode=into))
    codes = rows.get(connection, named_zones, [(id,)], by=("episode",))
    rows.put_new(connection, named_zones, [(into, row.code) for row in codes])
    delete_episode(connection, id)
