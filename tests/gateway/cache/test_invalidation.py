import asyncio
import time
from contextlib import asynccontextmanager
from functools import partial

import pytest

from core.connections import Connections
from core.database import migrate
from core.events import changes
from core.log.base import Message
from core.log.follower import LOST_SECONDS
from core.runtime.tasks import keep_running, stop
from core.settings import Settings
from gateway.cache.invalidation import follow_changes
from gateway.cache.responses import GatewayCache
from tests.gateway.cache.harness import start_until_blocked
from tests.gateway.cache.test_store import has, put
from tests.support.fixtures import embedded_only, eventually


@asynccontextmanager
async def invalidated_store(settings):
    """Yields a store that consumes `changes` over its own connections, as another process would."""
    store, connections = GatewayCache(2**20, receives_changes=True).store, Connections(settings)
    assert not store.is_trusted
    task = asyncio.create_task(keep_running("following", partial(follow_changes, store, connections.log)))
    try:
        yield store
    finally:
        await stop(task)
        await connections.close()


async def fill(store, *names):
    def attempt():
        for name in names:
            put(store, name, tags=[name])
        return all(has(store, name) for name in names)

    await eventually(attempt, 90)


async def assert_evicts(stores, log):
    for store in stores:
        await fill(store, "current:1", "current:2")
    await log.append(changes.change_messages(["current:1"]), 60)
    for store in stores:
        await eventually(lambda store=store: has(store, "current:2") and not has(store, "current:1"))


async def test_a_change_evicts_its_tag_alone_on_every_gateway(settings, connections):
    async with invalidated_store(settings) as first, invalidated_store(settings) as second:
        await assert_evicts([first, second], connections.log)


@embedded_only
async def test_an_unreadable_message_clears_the_cache(settings, connections):
    async with invalidated_store(settings) as store:
        await fill(store, "current:1")
        await connections.log.append([Message(changes.CHANGES.name, "key", b"{")])
        await eventually(lambda: store.size == 0)
        await assert_evicts([store], connections.log)


@embedded_only
async def test_a_blocked_event_loop_suspends_the_cache_without_clearing_it(settings, connections):
    async with invalidated_store(settings) as store:
        await fill(store, "current:1")
        time.sleep(LOST_SECONDS + 0.1)  # noqa: ASYNC251
        assert not has(store, "current:1")
        await eventually(lambda: has(store, "current:1"))


async def test_a_closed_cache_is_neither_read_nor_filled(harness):
    await harness.title()
    harness.store.close()
    harness.book["title"] = "Waves"
    assert (await harness.title(), harness.store.size) == ("Waves", 0)


async def test_a_query_waits_briefly_for_an_untrusted_cache_and_then_goes_to_the_subgraph(
    harness, monkeypatch
):
    await harness.title()
    harness.book["title"] = "Waves"
    harness.store.trust(time.monotonic())
    assert await harness.title() == "Waves"

    harness.fetched()
    monkeypatch.setattr("gateway.cache.responses.TRUST_WAIT_SECONDS", 30)
    waiting = await start_until_blocked(harness.title())
    harness.store.trust(time.monotonic() + 60)
    assert (await waiting, harness.fetched()) == ("Waves", [])


@pytest.mark.parametrize(("server", "setting"), [("kafka", "kafka"), ("postgres", "database_url")])
async def test_trust_ends_within_a_second_of_a_freeze_and_returns_after_it(
    own_servers, tmp_path, server, setting
):
    await asyncio.to_thread(own_servers.start, server)
    settings = Settings(data=tmp_path, kafka_partitions=2, **{setting: own_servers.address(server)})
    connections = Connections(settings)
    try:
        await connections.database.write(migrate.upgrade)
        async with invalidated_store(settings) as store:
            await fill(store, "before")
            await asyncio.to_thread(own_servers.freeze, server)
            try:
                frozen_by = time.monotonic()

                def is_cleared():
                    if store.trusted_until > frozen_by + 1:
                        pytest.fail("the cache is trusted past the promise")
                    return store.size == 0

                await eventually(is_cleared)
                put(store, "meanwhile")
                assert (store.is_trusted, store.size) == (False, 0)
            finally:
                await asyncio.to_thread(own_servers.thaw, server)
            await assert_evicts([store], connections.log)
    finally:
        await connections.close()
