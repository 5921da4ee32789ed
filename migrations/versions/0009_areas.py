"""Adds the tables for watched areas."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create_areas()
    _create_area_storms()


def _create_areas() -> None:
    op.create_table(
        "areas",
        sa.Column("id", Key, nullable=False),
        sa.Column("user", Key, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="areas_pk"),
    )
    op.create_index("areas_user", "areas", ["user"])
    op.create_table(
        "area_polygons",
        sa.Column("area", Key, nullable=False),
        sa.Column("shape", sa.LargeBinary(), nullable=False),
        sa.Column("geojson", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("area", name="area_polygons_pk"),
    )
    op.create_table(
        "area_bounds",
        sa.Column("height", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("south", sa.Double(), nullable=False),
        sa.Column("area", Key, nullable=False),
        sa.Column("west", sa.Double(), nullable=False),
        sa.Column("north", sa.Double(), nullable=False),
        sa.Column("east", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("height", "south", "area", "west", name="area_bounds_pk"),
        sqlite_with_rowid=False,
    )
    op.create_index("area_bounds_area", "area_bounds", ["area"])
    op.create_table(
        "area_zones",
        sa.Column("area", Key, nullable=False),
        sa.Column("origin", Key, nullable=False),
        sa.Column("code", Key, nullable=False),
        sa.PrimaryKeyConstraint("area", "origin", "code", name="area_zones_pk"),
    )
    op.create_index("area_zones_code_origin", "area_zones", ["code", "origin"])
    op.create_table(
        "area_queue",
        sa.Column("area", Key, nullable=False),
        sa.Column("is_new", sa.Boolean(), nullable=False),
        sa.Column("token", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("area", name="area_queue_pk"),
    )
    op.create_index("area_queue_is_new", "area_queue", ["is_new"])
    op.create_table(
        "area_samples",
        sa.Column("area", Key, nullable=False),
        sa.Column("location", Key, nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("area", "location", name="area_samples_pk"),
    )
    op.create_index("area_samples_location", "area_samples", ["location"])
    op.create_index("area_samples_due_at", "area_samples", ["due_at"])


def _create_area_storms() -> None:
    op.create_table(
        "area_storms",
        sa.Column("episode", Key, nullable=False),
        sa.Column("latitude", sa.Double(), nullable=False),
        sa.Column("longitude", sa.Double(), nullable=False),
        sa.Column("is_pending", sa.Boolean(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("episode", name="area_storms_pk"),
    )
    op.create_index("area_storms_is_pending", "area_storms", ["is_pending"])
    op.create_table(
        "area_storm_progress",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="area_storm_progress_pk"),
    )
    op.create_table(
        "area_storm_alerts",
        sa.Column("area", Key, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("alert", Key, nullable=False),
        sa.PrimaryKeyConstraint("area", "kind", name="area_storm_alerts_pk"),
    )
