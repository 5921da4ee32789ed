"""Tests that the Alembic migrations match the table definitions, and that a database from a newer version is
rejected.
"""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from core.connections import Connections
from core.database import migrate, rows
from core.errors import BarographError
from core.runtime.package_data import package_data
from core.weather.sharing import NearbyForecast
from stores import forecasts, locations
from tests.stores.tables import whole_schema


async def test_the_migrations_create_the_tables_that_the_stores_define(connections):
    def differences(connection):
        return compare_metadata(MigrationContext.configure(connection), whole_schema())

    assert await connections.database.read(differences) == []


def test_the_newest_revision_constant_matches_the_alembic_head():
    assert ScriptDirectory(str(package_data("migrations"))).get_heads() == [migrate.NEWEST_REVISION]


async def test_a_database_from_a_newer_version_is_rejected(connections):
    newer = text("UPDATE alembic_version SET version_num = '9999'")
    await connections.database.write(lambda connection: connection.execute(newer))

    with pytest.raises(BarographError, match="newer Barograph"):
        await connections.database.read(migrate.revision)


async def test_a_forecast_stored_in_format_3_can_be_shared_after_the_upgrade(settings):
    town = locations.site("town", "Town", 51.5, -0.12, "Europe/London")

    def write_format_3(connection):
        migrate.upgrade(connection, "0003")
        locations.add(connection, [town])
        rows.put(connection, forecasts.outlooks, [("town", b"")])
        rows.put(connection, forecasts.events, [("town", "old", 5, b""), ("town", "new", 7, b"")])

    connections = Connections(settings)
    try:
        await connections.database.write(write_format_3)
        await connections.database.write(migrate.upgrade)
        nearby = await connections.database.read(forecasts.near, [town])
    finally:
        await connections.close()

    assert nearby == {town: [NearbyForecast(0, "town", "Europe/London", None, issued_at=7)]}
