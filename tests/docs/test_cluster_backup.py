"""The backup guide's Postgres commands work on a real Postgres."""

import shutil
from contextlib import closing

from tests.docs.pages import blocks
from tests.docs.reader import Reader
from tests.support.fixtures import cluster_settings
from tests.support.servers import unavailable


async def test_a_dump_of_postgres_restores_as_the_page_says(site, tmp_path, request):
    if not shutil.which("pg_dump"):
        unavailable("pg_dump is not installed")
    dump, restore = (
        block for block in blocks("docs/guides/back-up-and-restore.md") if block.text.startswith("pg_")
    )
    reader = Reader(site, tmp_path, starts_a_server=True)
    with (
        closing(reader.terminal),
        cluster_settings(request, tmp_path, seeded=True) as old,
        cluster_settings(request, tmp_path) as empty,
    ):
        await reader.terminal.paste(f"export BAROGRAPH_DATABASE_URL={old.database_url}\n")
        await reader.terminal.paste("barograph station add dumped-roof --location EGLL\n")
        await reader.follow(dump)
        await reader.terminal.paste(f"export BAROGRAPH_DATABASE_URL={empty.database_url}\n")
        await reader.follow(restore)

        assert "dumped-roof" in await reader.terminal.paste("barograph station list\n")
