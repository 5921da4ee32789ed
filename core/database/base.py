"""The interface that the SQLite and Postgres databases implement, and their shared table metadata."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from sqlalchemy import Connection, MetaData, Text

P = ParamSpec("P")
T = TypeVar("T")

metadata = MetaData(naming_convention={"pk": "%(table_name)s_pk", "ix": "%(table_name)s_%(column_0_N_name)s"})

# A text column type that sorts by code point, as SQLite does, whatever the locale of the Postgres database.
Key = Text().with_variant(Text(collation="C"), "postgresql")

# The key in `Connection.info` for the list of callbacks that run after the current write commits.
AFTER_COMMIT = "after_commit"


class Database(Protocol):
    """Runs functions that take a connection. Each method raises UnavailableError if a retry may succeed."""

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs a quick lookup, which sees every committed write."""

    async def read_heavy(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs a heavy query. Such queries have their own connection pool, and may go to a read replica."""

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `change` atomically, and returns once the change is durable."""

    async def close(self) -> None: ...


def after_commit(connection: Connection, callback: Callable[[], None]) -> None:
    """Registers a callback that runs once the current write is durable, and never if the write fails."""
    connection.info[AFTER_COMMIT].append(callback)


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"
