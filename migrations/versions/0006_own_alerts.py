"""Adds users' rules, watched areas and channels, past alerts, zones' names, and a shared delivery queue."""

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
    _add_channels()
    _create_rules()
    _create_areas()
    _create_area_storms()
    _create_warning_tables()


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


def _add_channels() -> None:
    op.add_column("endpoints", sa.Column("last_error", sa.Text()))
    op.create_table(
        "message_quotas",
        sa.Column("key", Key, nullable=False),
        sa.Column("used", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="message_quotas_pk"),
    )
    op.create_index("message_quotas_expires_at", "message_quotas", ["expires_at"])


def _create_rules() -> None:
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


def _create_areas() -> None:
    op.create_table(
        "areas",
        sa.Column("id", Key, nullable=False),
        sa.Column("user", Key, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="areas_pk"),
    )
    op.create_index("areas_user", "areas", ["user"])
    op.create_table(
        "area_polygons",
        sa.Column("area", Key, nullable=False),
        sa.Column("shape", sa.LargeBinary(), nullable=False),
        sa.Column("geojson", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("area", name="area_polygons_pk"),
    )
    op.create_table(
        "area_bounds",
        sa.Column("height", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("south", sa.Double(), nullable=False),
        sa.Column("area", Key, nullable=False),
        sa.Column("west", sa.Double(), nullable=False),
        sa.Column("north", sa.Double(), nullable=False),
        sa.Column("east", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("height", "south", "area", "west", name="area_bounds_pk"),
        sqlite_with_rowid=False,
    )
    op.create_index("area_bounds_area", "area_bounds", ["area"])
    op.create_table(
        "area_zones",
        sa.Column("area", Key, nullable=False),
        sa.Column("origin", Key, nullable=False),
        sa.Column("code", Key, nullable=False),
        sa.PrimaryKeyConstraint("area", "origin", "code", name="area_zones_pk"),
    )
    op.create_index("area_zones_code_origin", "area_zones", ["code", "origin"])
    op.create_table(
        "area_queue",
        sa.Column("area", Key, nullable=False),
        sa.Column("is_new", sa.Boolean(), nullable=False),
        sa.Column("token", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("area", name="area_queue_pk"),
    )
    op.create_index("area_queue_is_new", "area_queue", ["is_new"])
    op.create_table(
        "area_samples",
        sa.Column("area", Key, nullable=False),
        sa.Column("location", Key, nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("area", "location", name="area_samples_pk"),
    )
    op.create_index("area_samples_location", "area_samples", ["location"])
    op.create_index("area_samples_due_at", "area_samples", ["due_at"])


def _create_area_storms() -> None:
    op.create_table(
        "area_storms",
        sa.Column("episode", Key, nullable=False),
        sa.Column("latitude", sa.Double(), nullable=False),
        sa.Column("longitude", sa.Double(), nullable=False),
        sa.Column("is_pending", sa.Boolean(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("episode", name="area_storms_pk"),
    )
    op.create_index("area_storms_is_pending", "area_storms", ["is_pending"])
    op.create_table(
        "area_storm_progress",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="area_storm_progress_pk"),
    )
    op.create_table(
        "area_storm_alerts",
        sa.Column("area", Key, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("alert", Key, nullable=False),
        sa.PrimaryKeyConstraint("area", "kind", name="area_storm_alerts_pk"),
    )


def _create_warning_tables() -> None:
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
