"""Adds the tables for users' alert rules."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "alert_rules",
        sa.Column("id", Key, nullable=False),
        sa.Column("user", Key, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("location", Key, nullable=False),
        sa.Column("source_location", Key, nullable=False),
        sa.Column("source", Key, nullable=False),
        sa.Column("measurement", Key, nullable=False),
        sa.Column("due_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name="alert_rules_pk"),
    )
    for columns in (
        ["user"],
        ["due_at"],
        ["location", "source"],
        ["source_location", "source", "measurement"],
    ):
        op.create_index(f"alert_rules_{'_'.join(columns)}", "alert_rules", columns)
    op.create_table(
        "alert_rule_cells",
        sa.Column("rule", Key, nullable=False),
        sa.Column("cell", sa.Integer(), nullable=False),
        sa.Column("measurement", Key, nullable=False),
        sa.PrimaryKeyConstraint("rule", name="alert_rule_cells_pk"),
    )
    op.create_index("alert_rule_cells_cell_measurement", "alert_rule_cells", ["cell", "measurement"])
    op.create_table(
        "alert_rule_sources",
        sa.Column("location", Key, nullable=False),
        sa.Column("source", Key, nullable=False),
        sa.Column("series", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("location", "source", name="alert_rule_sources_pk"),
    )
    op.create_table(
        "alert_rule_awaited",
        sa.Column("location", Key, nullable=False),
        sa.Column("measurement", Key, nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("location", "measurement", name="alert_rule_awaited_pk"),
    )
    op.create_index("alert_rule_awaited_expires_at", "alert_rule_awaited", ["expires_at"])
