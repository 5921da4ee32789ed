"""Tests that a database saved by an earlier release is migrated, and that the workers resume its unfinished
work.
"""

from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from barograph.admin.backups import restore_backup
from barograph.admin.installation import open_installation
from stores.bookkeeping import jobs
from stores.deliveries import queue
from stores.readings import chunks
from tests.stores.tables import whole_schema
from tests.support import disasters
from tests.support.fixtures import cluster_only, eventually, postgres_connection, running
from tests.workers.alerts.helpers import START, alert_history, consumers, feed, reading, recorded
from workers import history
from workers.deliveries import messages

RELEASE_1 = Path(__file__).parent / "releases" / "1"


async def test_the_data_of_release_1_is_migrated_and_its_work_resumes(settings, monkeypatch):
    async def skip_seeding(*_): ...

    monkeypatch.setattr("stores.locations.seed", skip_seeding)
    if settings.database_url:
        settings = settings.model_copy(update={"kafka": None})
        await disasters.restore(settings.database_url, RELEASE_1 / "postgres.dump")
    else:
        restore_backup(RELEASE_1 / "backup.zip", settings.data, START)

    async with open_installation(settings, upgrade=True) as connections:
        read, write = connections.database.read, connections.database.write
        assert await read(lambda sql: compare_metadata(MigrationContext.configure(sql), whole_schema())) == []

        async def has_every_reading():
            return sum(await read(lambda sql: sql.scalars(select(chunks.table.c.readings)).all())) == 4

        async with running(connections, *consumers(connections), history):
            await feed(connections, reading(40, wind_speed=5))
            await eventually(has_every_reading)

        assert await alert_history(connections) == ["RAISED HIGH_WIND reef", "CLEARED HIGH_WIND reef"]
        assert [event.revision for event in await recorded(connections)] == [0, 1]
        # A webhook delivery that was pending keeps its id, in case the receiver has already received it.
        [delivery] = await write(queue.claim, "holder", {False: 5}, START, START + 1)
        assert messages.webhook(delivery, START).headers["webhook-id"] == "msg_hook_1"
        assert await write(jobs.claim, "trimming", "owner", START, START + 1)


@cluster_only
async def test_the_index_on_events_may_be_built_before_the_migration(settings, monkeypatch):
    async def skip_seeding(*_): ...

    monkeypatch.setattr("stores.locations.seed", skip_seeding)
    await disasters.restore(settings.database_url, RELEASE_1 / "postgres.dump")
    async with postgres_connection(settings.database_url) as sql:
        await sql.execute("ALTER TABLE events ADD COLUMN stored_at bigint")
        await sql.execute(
            "CREATE INDEX CONCURRENTLY events_stored_at ON events (coalesce(stored_at, received_at))"
        )

    async with open_installation(settings.model_copy(update={"kafka": None}), upgrade=True) as connections:
        read = connections.database.read
        assert await read(lambda sql: compare_metadata(MigrationContext.configure(sql), whole_schema())) == []
