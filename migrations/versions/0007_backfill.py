"""Adds the table of the time ranges that `barograph backfill` has fetched."""

import sqlalchemy as sa
from alembic import op

from core.database.base import Key

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "backfilled_ranges",
        sa.Column("location", Key, nullable=False),
        sa.Column("starts_at", sa.BigInteger(), nullable=False),
        sa.Column("ends_at", sa.BigInteger(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("location", "starts_at", "ends_at", name="backfilled_ranges_pk"),
    )
