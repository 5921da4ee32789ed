"""Makes the tables of the reading store, and renames the tables that held readings to `old_*`.

`workers.upgrading` then moves their rows, in many small writes. The new names keep the workers of an older
release from writing rows that would be left behind.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Big, Bytes = sa.BigInteger(), sa.LargeBinary()

REPLACED = (
    "events",
    "snapshots",
    "current_sources",
    "history_readings",
    "history_rain_counts",
    "history_hours",
    "history_days",
)


def upgrade() -> None:
    has_rows = any(op.get_bind().scalar(sa.text(f"SELECT 1 FROM {name} LIMIT 1")) for name in REPLACED)
    for name in REPLACED:
        if has_rows:
            op.rename_table(name, f"old_{name}")
        else:
            op.drop_table(name)

    op.add_column("stations", sa.Column("elevation", sa.Double()))
    op.add_column(
        "log_outbox", sa.Column("mergeable", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    _create("station_sensors", {"code": Key, "name": Key}, {"added_at": Big})
    _create(
        "log_journal",
        {"id": sa.BigInteger().with_variant(sa.Integer(), "sqlite")},
        {"stored_at": Big, "topic": sa.Text(), "events": Bytes},
        sqlite_autoincrement=True,
    )
    _create("forecast_events", {"location": Key, "id": Key}, {"received_at": Big, "event": Bytes})
    _create("forecast_snapshots", {"location": Key}, {"events": Bytes})
    _create("idempotency_keys", {"location": Key, "id": Big}, {"received_at": Big}, sqlite_with_rowid=False)

    origin = {"location": Key, "source": Key}
    _create("reading_streams", origin, {"version": Big, "newest_time": Big}, sqlite_with_rowid=False)
    _create(
        "recent_readings",
        origin | {"version": Big},
        {"first_time": Big, "last_time": Big, "received_at": Big, "readings": sa.Integer(), "data": Bytes},
        sqlite_with_rowid=False,
    )
    _create(
        "reading_chunks",
        origin | {"first_time": Big},
        {"last_time": Big, "first_received": Big, "last_received": Big}
        | {"readings": sa.Integer(), "rain_counts": sa.Integer(), "lightning_counts": sa.Integer()}
        | {"data": Bytes},
    )
    _create("reading_snapshots", origin, {"data": Bytes})
    _create("latest_readings", origin, {"latest": Bytes})
    if op.get_bind().dialect.name == "postgresql":
        # In a storm a row is rewritten every second and passes 2 kB, from which Postgres would compress it.
        op.execute("ALTER TABLE latest_readings SET (toast_tuple_target = 8160)")
    summary = {"ends_at": Big, "summary": Bytes, "trimmed": sa.Boolean()}
    _create("reading_hours", origin | {"starts_at": Big}, summary)
    for name in ("reading_days", "reading_months"):
        _create(name, origin | {"ordinal": sa.Integer()}, {"starts_at": Big} | summary)


def _create(name: str, key: dict[str, Any], others: dict[str, Any], **options: Any) -> None:
    columns = [sa.Column(column, kind, nullable=False) for column, kind in (key | others).items()]
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"{name}_pk"), **options)
