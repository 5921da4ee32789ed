from functools import partial

from tests.caching.writes import QUERIES, WRITES, add_site
from tests.support.fixtures import eventually

# In seconds. It is far shorter than an entry's TTL, so an entry cannot pass the test by expiring.
TIMEOUT = 30


def run_query(site, name):
    return site.client.query(f"{{ {QUERIES[name]} }}")


async def is_from_the_cache(gateways, site, name):
    gateways.hints.clear()
    await run_query(site, name)
    assert not gateways.hints, f"{name} is not cached"
    return True


async def tags_of(gateways, name):
    gateways.hints.clear()
    await run_query(gateways.uncached, name)
    return {tag for hint in gateways.hints for tag in hint["tags"]}


async def differs(gateways, write, name, before):
    assert await run_query(gateways.uncached, name) != before, f"{write.name} left {name} as it was"
    return True


async def agrees(gateways, write, site, name):
    assert await run_query(site, name) == await run_query(gateways.uncached, name), (
        f"{name} is stale after {write.name}"
    )
    return True


async def test_each_write_evicts_what_it_alters_and_spares_the_rest(gateways):
    await add_site("roof", 0.1)(gateways)
    await add_site("pier", 0.2)(gateways)
    await gateways.report("pier", temperature=0)
    for name in ("pier", "pier-found", "town-found"):
        await gateways.uncached.client.until(f"{{ {QUERIES[name]} }}", lambda data: "pier" in str(data))
    await gateways.delivered()

    for number, write in enumerate(WRITES):
        site, altered = gateways.cached[number % 2], write.alters.split()
        for name in altered:
            await eventually(partial(is_from_the_cache, gateways, site, name), TIMEOUT)
        before = {name: await run_query(gateways.uncached, name) for name in altered}
        spared = {name: await tags_of(gateways, name) for name in write.spares.split()}
        gateways.announced.clear()

        await write.do(gateways)

        for name in altered:
            await eventually(partial(differs, gateways, write, name, before[name]), 60)
        await gateways.delivered()
        for name in altered:
            await eventually(partial(agrees, gateways, write, site, name), TIMEOUT)
        for name, tags in spared.items():
            assert not tags & gateways.announced, f"{write.name} evicts {name}"

    for site in gateways.cached:
        for name in QUERIES:
            await eventually(partial(agrees, gateways, write, site, name), TIMEOUT)
