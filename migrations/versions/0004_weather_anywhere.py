"""Adds the tables for fetching on demand, points, backfills and loading towns in the background."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _fetching_on_demand()
    _points()
    op.create_table(
        "location_seed_state",
        sa.Column("name", Key, nullable=False),
        sa.Column("region_version", sa.Integer(), nullable=False),
        sa.Column("loading_until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="location_seed_state_pk"),
    )
    op.create_table(
        "backfilled_ranges",
        sa.Column("location", Key, nullable=False),
        sa.Column("starts_at", sa.BigInteger(), nullable=False),
        sa.Column("ends_at", sa.BigInteger(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("location", "starts_at", "ends_at", name="backfilled_ranges_pk"),
    )


def _fetching_on_demand() -> None:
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


def _points() -> None:
    op.create_table(
        "points",
        sa.Column("id", Key, nullable=False),
        sa.Column("cell", sa.Integer(), nullable=False),
        sa.Column("latitude", sa.Double(), nullable=False),
        sa.Column("longitude", sa.Double(), nullable=False),
        sa.Column("used_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="points_pk"),
    )
    op.create_index("points_cell", "points", ["cell"])
    op.create_index("points_used_at", "points", ["used_at"])
    edges = ("south", "west", "north", "east")
    op.create_table(
        "warning_bounds",
        sa.Column("episode", Key, nullable=False),
        *(sa.Column(edge, sa.Double(), nullable=False) for edge in edges),
        sa.PrimaryKeyConstraint("episode", *edges, name="warning_bounds_pk"),
    )
    op.create_table(
        "warning_rechecks",
        sa.Column("episode", Key, nullable=False),
        sa.Column("location", Key, nullable=False),
        sa.Column("token", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("episode", "location", name="warning_rechecks_pk"),
    )
    op.create_index("warning_rechecks_location", "warning_rechecks", ["location"])
    op.add_column(
        "warning_episodes", sa.Column("has_ended", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    # The warnings worker stores the bounds of an episode's shapes when the episode is next due.
    op.execute("UPDATE warning_episodes SET due_at = 0 WHERE matched_among IS NOT NULL")
