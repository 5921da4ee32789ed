"""Brings a database up to the newest migration."""

from importlib.resources import files

from sqlalchemy import Connection, inspect, text

from core.database import rows
from core.errors import BarographError

# Named here so that a command on an up-to-date database need not load Alembic. A test keeps it true.
NEWEST_REVISION = "0003"


def revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found and found > NEWEST_REVISION:
        raise BarographError(f"the database is from a newer Barograph (revision {found}); upgrade this one")
    return found


def has_old_readings(connection: Connection) -> bool:
    """Whether readings of an older format have yet to be converted, which follows the migrations."""
    return inspect(connection).has_table("old_events")


def is_up_to_date(connection: Connection) -> bool:
    return revision(connection) == NEWEST_REVISION and not has_old_readings(connection)


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    rows.lock(connection, "migrate", ["schema"])
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")
