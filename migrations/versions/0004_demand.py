"""Changes for demand."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("providers", sa.Column("is_idle", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "demands",
        sa.Column("location", Key, nullable=False),
        sa.Column("subject", Key, nullable=False),
        sa.Column("asked_at", sa.BigInteger(), nullable=False),
        sa.Column("wanted_at", sa.BigInteger()),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("fetched_at", sa.BigInteger(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.PrimaryKeyConstraint("location", "subject", name="demands_pk"),
    )
    op.create_index("demands_wanted_at", "demands", ["wanted_at"])
    op.create_index("demands_subject_due_at", "demands", ["subject", "due_at"])
    op.create_table(
        "demand_counters",
        sa.Column("caller", Key, nullable=False),
        sa.Column("used", sa.Integer(), nullable=False),
        sa.Column("resets_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("caller", name="demand_counters_pk"),
    )
    op.create_table(
        "air_quality",
        sa.Column("location", Key, nullable=False),
        sa.Column("last_time", sa.BigInteger(), nullable=False),
        sa.Column("hours", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("location", name="air_quality_pk"),
    )
    op.create_index("air_quality_last_time", "air_quality", ["last_time"])
    op.create_table(
        "forecast_locations",
        sa.Column("location", Key, nullable=False),
        sa.Column("cell", sa.Integer(), nullable=False),
        sa.Column("latitude", sa.Double(), nullable=False),
        sa.Column("longitude", sa.Double(), nullable=False),
        sa.Column("time_zone", sa.Text(), nullable=False),
        sa.Column("elevation", sa.Double()),
        sa.Column("issued_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("location", name="forecast_locations_pk"),
    )
    op.create_index("forecast_locations_cell", "forecast_locations", ["cell"])
    # A stored forecast's issue time is inside its encoded event, so its time of arrival is used instead.
    op.execute(
        "INSERT INTO forecast_locations (location, cell, latitude, longitude, time_zone, issued_at) "
        "SELECT id, cell, latitude, longitude, time_zone, "
        "COALESCE((SELECT max(received_at) FROM forecast_events WHERE location = known.id), 0) "
        "FROM (SELECT locations.* FROM forecast_outlooks JOIN locations ON locations.id = location) AS known"
    )
