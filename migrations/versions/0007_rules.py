"""Adds the tables for rules."""

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    pass
