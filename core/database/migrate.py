"""Checks a database's schema revision, and upgrades it with the Alembic migrations in `migrations/`."""

from sqlalchemy import Connection, inspect, text

from core.database import rows
from core.errors import BarographError
from core.runtime.package_data import package_data

# The revision is repeated here so that a command on an up-to-date database does not have to import Alembic. A
# test checks that it matches the migrations.
NEWEST_REVISION = "0006"


def revision(connection: Connection) -> str | None:
    """Returns the schema revision, or None for an empty database. An unknown, newer one raises an error."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    current: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current and current > NEWEST_REVISION:
        raise BarographError(
            f"the database is from a newer Barograph (revision {current}); upgrade Barograph to use it"
        )
    return current


def has_old_readings(connection: Connection) -> bool:
    """Whether weather readings in an older format still need converting, a step after the migrations."""
    return inspect(connection).has_table("old_events")


def is_up_to_date(connection: Connection) -> bool:
    return revision(connection) == NEWEST_REVISION and not has_old_readings(connection)


def upgrade(connection: Connection, target: str = NEWEST_REVISION) -> None:
    from alembic import command
    from alembic.config import Config

    rows.lock(connection, "migrate", ["schema"])
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(package_data("migrations")).replace("%", "%%"))
    command.upgrade(config, target)
