"""Adds the tables for areas."""

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    pass
