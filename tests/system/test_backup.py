"""Tests `barograph backup` under load, followed by `barograph restore` into another data folder."""

from asyncio import to_thread

from core.settings import Settings
from tests.support import seeded_locations
from tests.support.deployment import Deployment, open_client
from tests.system.load import Load

IDENTITY = "{ me { id } pushPublicKey }"


async def test_a_backup_under_load_holds_every_acknowledged_reading_and_every_key(tmp_path):
    await seeded_locations.copy_to_sqlite(tmp_path)
    load, file = Load(), tmp_path / "backup.zip"
    with Deployment(Settings(data=tmp_path), tmp_path) as first:
        # No worker runs, so the readings exist only in the event log.
        first.start(arguments=["--role", "gateway", "--role", "ingest"])
        key = first.add_site("reef")
        ann = {"Authorization": f"Bearer {first.run('token', '--sub', 'ann')}"}
        async with open_client(first.url) as client, load.running(client, key):
            identity = await client.query(IDENTITY, ann)
            before = set(load.acknowledged)
            await to_thread(first.run, "backup", file)
            rejected_restore = await to_thread(first.try_run, "restore", file)
            await load.wait_for_more()
    assert rejected_restore.returncode == 1
    assert rejected_restore.stderr.startswith("barograph: Barograph is running")

    load.acknowledged = before
    with Deployment(Settings(data=tmp_path / "elsewhere"), tmp_path) as second:
        second.run("restore", file)
        second.start()
        async with open_client(second.url) as client:
            assert await load.stored(client, "reef") >= before
            assert await client.query(IDENTITY, ann) == identity
            assert (await client.report(key, {"temperature": 5})).status == 202
    assert identity["me"] == {"id": "user:ann"}
    assert (tmp_path / "elsewhere/keys/internal").read_text() == (tmp_path / "keys/internal").read_text()
