"""Adds the points that are in use, and the queue of locations to match against an official warning again."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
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
