"""The station keys that were last revoked or replaced, in order, for the doors that remember keys."""

from sqlalchemy import BigInteger, Column, Connection, Table, func, select

from core.database import rows
from core.database.base import Key, metadata

# Only this many of the most recently retired keys are retained.
MAX_RETIRED_KEYS = 20_000

retired_keys = Table(
    "retired_station_keys",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("key_hash", Key, nullable=False),
)
_number = retired_keys.c.number


def add(connection: Connection, key_hash: str) -> None:
    # The lock makes sequence numbers commit in order, so a reader that polls for new ones never skips one.
    rows.lock(connection, retired_keys.name, [""])
    number = (connection.scalar(select(func.max(_number))) or 0) + 1
    rows.put_new(connection, retired_keys, [(number, key_hash)])
    connection.execute(retired_keys.delete().where(_number <= number - MAX_RETIRED_KEYS))


def after(connection: Connection, number: int) -> dict[int, str]:
    """Returns the hashes of the keys retired after that sequence number, by sequence number."""
    retired = connection.execute(select(retired_keys).where(_number > number))
    return {row.number: row.key_hash for row in retired}
