"""Adds the names of warning zones, MeteoAlarm's all-clears, and the thresholds of forecast alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "warning_zone_names",
        sa.Column("code", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("names", sa.Text(), nullable=False),
        sa.Column("terms", Key, nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("code", name="warning_zone_names_pk"),
    )
    op.create_index("warning_zone_names_seen_at", "warning_zone_names", ["seen_at"])
    op.create_table(
        "warning_all_clears",
        sa.Column("subject", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("subject", "id", name="warning_all_clears_pk"),
    )
    op.create_index("warning_all_clears_received_at", "warning_all_clears", ["received_at"])
    op.create_table(
        "forecast_alert_thresholds",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="forecast_alert_thresholds_pk"),
    )
