"""Adds an endpoint's last error, and the quotas of test and confirmation messages."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("endpoints", sa.Column("last_error", sa.Text()))
    op.create_table(
        "message_quotas",
        sa.Column("key", Key, nullable=False),
        sa.Column("used", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="message_quotas_pk"),
    )
    op.create_index("message_quotas_expires_at", "message_quotas", ["expires_at"])
