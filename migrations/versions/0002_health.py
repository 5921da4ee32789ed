"""Owners of leases, workers' errors, losses in the event log, and what recovery from them needs."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.util import await_only

revision = "0002"
down_revision = "0001"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    # First, since it is the only slow step: the locks of the others are then held for a moment only.
    _index_events()
    # Each new column may be left out of an insert, so processes of the release before keep working.
    op.add_column("jobs", sa.Column("holder", sa.Text()))
    op.add_column("deliveries", sa.Column("fingerprint", sa.Text()))
    for table in ("alerts", "alert_events"):
        op.add_column(table, sa.Column("revision", sa.Integer(), nullable=False, server_default="0"))
    op.create_index("alert_events_trimmed_position", "alert_events_trimmed", ["position"])
    op.create_table(
        "worker_errors",
        sa.Column("task", Key, nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("task", name="worker_errors_pk"),
    )
    op.create_table(
        "log_watermarks",
        sa.Column("topic", Key, nullable=False),
        sa.Column("processed_until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("topic", name="log_watermarks_pk"),
    )
    op.create_table(
        "log_losses",
        sa.Column("topic", Key, nullable=False),
        sa.Column("cause", Key, nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=True),
        sa.Column("noticed_at", sa.BigInteger(), nullable=False),
        sa.Column("messages", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("topic", "cause", name="log_losses_pk"),
    )


def _index_events() -> None:
    """An operator may have done this beforehand, concurrently, to spare the workers the wait."""
    statement = "CREATE INDEX IF NOT EXISTS events_stored_at ON events (coalesce(stored_at, received_at))"
    connection = op.get_bind()
    present = {column["name"] for column in sa.inspect(connection).get_columns("events")}
    if "stored_at" not in present:
        op.add_column("events", sa.Column("stored_at", sa.BigInteger()))
    op.add_column("events", sa.Column("backfill", sa.Boolean()))
    if connection.dialect.name == "postgresql":
        # A large table takes longer than the limit on a write, which only the driver can lift.
        op.execute("SET LOCAL statement_timeout = 0")
        driver: Any = connection.connection.driver_connection
        await_only(driver.execute(statement, timeout=24 * 3600))
    else:
        op.execute(statement)
