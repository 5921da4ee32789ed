"""The bytes that each table takes on disk, in whole pages and with its indexes."""

import sqlite3
from contextlib import closing

from core.connections import DATABASE_FILE
from core.settings import Settings
from tests.support.fixtures import postgres_connection

_SQLITE_QUERY = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY tbl_name"
# A partition counts under its table's name.
_POSTGRES_QUERY = """
    SELECT coalesce(pg_partition_root(oid), oid)::regclass::text, sum(pg_total_relation_size(oid))::bigint
    FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace GROUP BY 1
"""


async def table_sizes(settings: Settings) -> dict[str, int]:
    """Returns the sizes by table name. The event log's tables are excluded, and so are SQLite's free pages,
    which any table may reuse.
    """
    if settings.database_url:
        async with postgres_connection(settings.database_url) as connection:
            # Autovacuum would do the same within about a minute. Unlike VACUUM FULL, this compacts nothing.
            await connection.execute("VACUUM")
            sizes = await connection.fetch(_POSTGRES_QUERY)
    else:
        with closing(sqlite3.connect(settings.data / DATABASE_FILE)) as database:
            sizes = database.execute(_SQLITE_QUERY).fetchall()
    return {name: size for name, size in sizes if not name.startswith("log_")}
