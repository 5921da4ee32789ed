"""Stores MeteoAlarm's recent all-clears, so that a warning that arrives after its all-clear raises no alert.

An all-clear need not reference the warning that it ends, so it is found by sender, awareness type and area.
"""

import msgspec
from msgspec.structs import replace
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table

from core.clock import DAY, Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.events import event_id
from core.weather.warnings.all_clears import area_keys, with_all_clears
from core.weather.warnings.bulletins import AllClear, Bulletin

# A warning that has arrived keeps its own note of an all-clear, so this limits only how late one may arrive.
RETENTION = 7 * DAY

all_clears = Table(
    "warning_all_clears",
    metadata,
    # A hash of the sender, the awareness type and the key of one area.
    Column("subject", Key, primary_key=True),
    # A hash of the body.
    Column("id", Key, primary_key=True),
    Column("received_at", BigInteger, nullable=False, index=True),
    Column("body", LargeBinary, nullable=False),
)

_decode = msgspec.json.Decoder(AllClear).decode


def add(connection: Connection, bulletin: Bulletin, now: Millis) -> None:
    """Stores the bulletin's all-clears, and deletes those that are no longer needed."""
    connection.execute(all_clears.delete().where(all_clears.c.received_at < now - RETENTION))
    bodies = {
        (
            _subject(bulletin, all_clear.awareness_type, key),
            msgspec.json.encode(replace(all_clear, keys=(key,))),
        )
        for all_clear in bulletin.all_clears
        if all_clear.awareness_type
        for key in all_clear.keys
    }
    rows.put_new(connection, all_clears, [(subject, event_id(body), now, body) for subject, body in bodies])


def apply_stored(connection: Connection, bulletin: Bulletin) -> Bulletin:
    """Returns the bulletin with a note of the stored all-clears that end its hazards."""
    subjects = {
        (_subject(bulletin, hazard.awareness_type, key),)
        for hazard in bulletin.hazards
        if hazard.awareness_type
        for key in area_keys(hazard)
    }
    stored = [_decode(row.body) for row in rows.get(connection, all_clears, subjects, by=("subject",))]
    return with_all_clears(bulletin, stored) if stored else bulletin


def _subject(bulletin: Bulletin, awareness_type: str, key: str) -> str:
    return event_id(bulletin.sender, awareness_type, key)
