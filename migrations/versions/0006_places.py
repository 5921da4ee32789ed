"""Records which names of regions the locations have, and whether towns are being loaded."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "location_seed_state",
        sa.Column("name", Key, nullable=False),
        sa.Column("region_version", sa.Integer(), nullable=False),
        sa.Column("loading_until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="location_seed_state_pk"),
    )
