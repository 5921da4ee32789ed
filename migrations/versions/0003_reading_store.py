"""Makes the tables of the reading store."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("stations", sa.Column("elevation", sa.Double()))
    _create("station_sensors", {"code": Key, "name": Key}, {"added_at": sa.BigInteger()})


def _create(name: str, key: dict[str, Any], others: dict[str, Any], **options: Any) -> None:
    columns = [sa.Column(column, kind, nullable=False) for column, kind in (key | others).items()]
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"{name}_pk"), **options)
