import asyncio
from functools import partial

import pytest

from core.connections import Connections
from core.database import migrate
from core.errors import UnavailableError
from core.runtime.tasks import stop
from core.settings import Settings
from ingest.keys import StationKeys
from stores.stations import registry
from stores.stations.registration import replace_key_everywhere
from stores.stations.station_keys import VerifiedKeyCache
from tests.support.fixtures import eventually


async def in_redis(connections, key):
    return (await VerifiedKeyCache(connections).get(registry.hash_key(key))).station


@pytest.mark.parametrize("outage", ["kill", "freeze"])
async def test_while_the_registry_is_down_only_keys_verified_before_work(own_servers, tmp_path, outage):
    own_servers.start("postgres", "redis")
    settings = Settings(
        data=tmp_path, database_url=own_servers.address("postgres"), redis_url=own_servers.address("redis")
    )
    connections = Connections(settings)
    await connections.database.write(migrate.upgrade)
    for code in ("seen", "unseen"):
        await connections.database.write(registry.add_station, code, None, "here", f"{code}-key", None)
    keys, other_keys = StationKeys(connections), StationKeys(connections)
    assert (await keys.find_station("seen-key")).code == "seen"
    await eventually(lambda: in_redis(connections, "seen-key"))

    getattr(own_servers, outage)("postgres")

    async with asyncio.timeout(8):
        assert (await keys.find_station("seen-key")).code == "seen"
        assert (await other_keys.find_station("seen-key")).code == "seen"
        for key in ("unseen-key", "guess"):
            with pytest.raises(UnavailableError):
                await keys.find_station(key)
    own_servers.kill("postgres")
    await connections.close()


async def test_no_outage_revives_a_retired_key(own_servers, tmp_path):
    own_servers.start("postgres", "redis")
    alone = Connections(Settings(data=tmp_path, database_url=own_servers.address("postgres")))
    shared = Connections(alone.settings.model_copy(update={"redis_url": own_servers.address("redis")}))
    await shared.database.write(migrate.upgrade)
    follower, without_redis, behind, fresh = map(StationKeys, (shared, alone, shared, shared))
    for code in ("kept", "revoked", "rotated", "last"):
        await shared.database.write(registry.add_station, code, None, "here", code, None)
        for keys in (follower, without_redis, behind):
            assert await keys.find_station(code)
        await eventually(partial(in_redis, shared, code))

    # These two keys are retired by a process without Redis, so Redis is not notified directly.
    await replace_key_everywhere(alone, "revoked", None)
    await replace_key_everywhere(alone, "rotated", "new")
    await without_redis.load_retirements()
    following = asyncio.create_task(follower.poll_retirements())

    async def redis_is_updated():
        return not await in_redis(shared, "rotated")

    await eventually(redis_is_updated)
    await stop(following)
    station = await in_redis(shared, "last")
    await replace_key_everywhere(shared, "last", None)
    await VerifiedKeyCache(shared).put([station])  # Like an endpoint that verified the key just before.
    own_servers.kill("postgres")

    for keys in (follower, without_redis, behind, fresh):
        assert (await keys.find_station("kept")).code == "kept"
        assert [await keys.find_station(key) for key in ("revoked", "rotated")] == [None, None]
    for keys in (follower, behind, fresh):
        assert await keys.find_station("last") is None
    await alone.close()
    await shared.close()
