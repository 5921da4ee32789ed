"""Checks a database's schema revision, and upgrades it with the Alembic migrations in `migrations/`."""

from sqlalchemy import Connection, inspect, text

from core.database import rows
from core.errors import BarographError
from core.runtime.package_data import package_data

# The revision is repeated here so that a command on an up-to-date database does not have to import Alembic. A
# test checks that it matches the migrations.
NEWEST_REVISION = "0003"


def revision(connection: Connection) -> str | None:
    """The database's revision, or None if it is empty. Raises an error if it is newer than this version
    knows.
    """
    if not inspect(connection).has_table("alembic_version"):
        return None
    current: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current and current > NEWEST_REVISION:
        raise BarographError(f"the database is from a newer Barograph (revision {current}); upgrade this one")
    return current


def has_old_readings(connection: Connection) -> bool:
    """Whether readings in an older format are waiting to be converted. That happens after the migrations have
    run.
    """
    return inspect(connection).has_table("old_events")


def is_up_to_date(connection: Connection) -> bool:
    return revision(connection) == NEWEST_REVISION and not has_old_readings(connection)


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    rows.lock(connection, "migrate", ["schema"])
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(package_data("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")
