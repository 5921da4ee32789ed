"""Adds private alerts, the columns for listing past alerts, and a delivery queue that workers share."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

ALERTS_PER_READ = 2000


def upgrade() -> None:
    _upgrade_alerts()
    _upgrade_deliveries()


def _upgrade_alerts() -> None:
    for name in ("private_head", "public_before"):
        op.add_column("alert_counter", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("alerts", sa.Column("place", Key, nullable=False, server_default=""))
    op.add_column("alerts", sa.Column("kind", sa.Text(), nullable=False, server_default=""))
    op.add_column("alerts", sa.Column("starts_at", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("alerts", sa.Column("ends_at", sa.BigInteger()))
    read = sa.text("SELECT id, body FROM alerts WHERE id > :after ORDER BY id LIMIT :limit")
    fill = sa.text(
        "UPDATE alerts SET place = location, kind = :kind, starts_at = :startsAt, ends_at = :endsAt"
        " WHERE id = :id"
    )
    connection, after = op.get_bind(), ""
    while alerts := connection.execute(read, {"after": after, "limit": ALERTS_PER_READ}).all():
        connection.execute(fill, [{"endsAt": None, **json.loads(body)} for _, body in alerts])
        after = alerts[-1].id
    op.create_index("alerts_location_starts_at", "alerts", ["location", "starts_at"])


def _upgrade_deliveries() -> None:
    op.add_column("endpoints", sa.Column("channel", sa.Text()))
    op.add_column("endpoints", sa.Column("state", sa.Text(), nullable=False, server_default="ACTIVE"))
    failing = sa.text("failures > 0")
    op.create_index(
        "endpoints_failing", "endpoints", ["due_at"], sqlite_where=failing, postgresql_where=failing
    )
    op.drop_index("alert_subscriptions_location")
    op.create_index("alert_subscriptions_location_user", "alert_subscriptions", ["location", "user"])
    op.create_table(
        "delivery_messages",
        sa.Column("position", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("user", Key),
        sa.Column("location", Key),
        sa.Column("kind", sa.Text()),
        sa.Column("reach", sa.Integer()),
        sa.Column("fingerprint", sa.Text()),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("notice", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("position", name="delivery_messages_pk"),
    )
    op.create_index("delivery_messages_user", "delivery_messages", ["user"])
    # Each queued row had its own copy of its event. One copy of each is kept.
    op.execute(
        'INSERT INTO delivery_messages ("position", fingerprint, body)'
        ' SELECT "position", fingerprint, body FROM deliveries'
        ' WHERE (endpoint, "position") IN'
        ' (SELECT min(endpoint), "position" FROM deliveries GROUP BY "position")'
    )
    op.drop_column("deliveries", "body")
    op.drop_column("deliveries", "fingerprint")
    op.create_index("deliveries_position", "deliveries", ["position"])
    op.create_table(
        "delivery_pages",
        sa.Column("first_key", Key, nullable=False),
        sa.Column("end_key", Key),
        sa.Column("after_position", sa.BigInteger(), nullable=False),
        sa.Column("last_position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("first_key", name="delivery_pages_pk"),
    )
