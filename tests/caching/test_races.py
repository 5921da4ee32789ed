"""Races reads against writes. Written values only increase, so a response is stale if it has a lower value
than the last write that must already be visible.
"""

import asyncio
from itertools import count
from random import Random

from core import clock
from core.clock import DAY, HOUR, rfc3339
from core.weather.forecasts import Step, new_forecast
from core.weather.providers import MET_NORWAY
from stores import locations
from stores.locations import Location, LocationKind
from stores.stations import registration
from stores.stations.registration import Registration
from tests.caching.gateways import ZONE
from tests.support.fixtures import eventually

SEED = 9
SITES = ["alder", "birch", "cedar", "hazel"]
USERS = ["ann", "bob", "cyd"]
BURSTS, WRITES_IN_A_BURST, READERS = 3, 3, 4
NOW = clock.now()
RAW = f'from: "{rfc3339(NOW - DAY)}", to: "{rfc3339(NOW + DAY)}", step: RAW'
FIELDS = [
    'location(id: "SITE") { current { temperature } }',
    'location(id: "SITE") { hourly { temperature } }',
    'location(id: "SITE") { today { temperature: high } }',
    f'location(id: "SITE") {{ series({RAW}) {{ temperature }} }}',
    'location(id: "SITE-town") { current { temperature } }',
    'locations(search: "SITE", first: 1) { current { temperature } }',
    'station(id: "SITE") { current { temperature } }',
]
QUERIES = [field.replace("SITE", site) for site in SITES for field in FIELDS]


def highest(data):
    if isinstance(data, dict | list):
        return max(map(highest, data.values() if isinstance(data, dict) else data), default=0)
    return data or 0


async def one_second():
    """Sleeps for a second in short steps, so the wait grows if the gateways' event loop is starved."""
    for _ in range(20):
        await asyncio.sleep(0.05)


class Race:
    def __init__(self, gateways, headers):
        self.gateways, self.headers = gateways, headers
        self.minimum_visible = dict.fromkeys(QUERIES, 0)
        self.is_over = False

    async def write(self, site, rng, values):
        for _ in range(WRITES_IN_A_BURST):
            await asyncio.sleep(rng.uniform(0.02, 0.2))
            value, now = float(next(values)), clock.now()
            steps = [Step(NOW + HOUR, temperature=value)]
            await self.gateways.report(site, temperature=value)
            await self.gateways.send(new_forecast(MET_NORWAY, site, now, steps, [], now))
        return value

    async def assert_visible_within_a_second(self, last):
        """Checks that each write is visible on every gateway one second after `changes` has delivered it."""
        for site, value in last.items():
            for field in FIELDS:
                query = field.replace("SITE", site)
                await self.gateways.uncached.client.until(
                    f"{{ {query} }}", lambda data, value=value: highest(data) == value
                )
        await self.gateways.delivered()
        await one_second()
        self.minimum_visible = {
            field.replace("SITE", site): value for site, value in last.items() for field in FIELDS
        }
        for site in self.gateways.cached:
            await asyncio.gather(*(self.read(site, query, None, False) for query in QUERIES))

    async def keep_reading(self, rng):
        while not self.is_over:
            user = rng.choice([None, *USERS])
            site, query = rng.choice(self.gateways.cached), rng.choice(QUERIES)
            await self.read(site, query, user, with_own=rng.random() < 0.25)
            await asyncio.sleep(0.002)

    async def read(self, site, query, user, with_own):
        minimum_visible, own_field = self.minimum_visible[query], "me { name }" if with_own else ""
        response = await site.client.execute(f"{{ public: {query} {own_field} }}", self.headers.get(user))
        assert with_own or "errors" not in response, response
        assert highest(response["data"]["public"]) >= minimum_visible, f"{query} is stale: {response}"
        if with_own:
            assert response["data"]["me"] == (user and {"name": user})

    async def rename(self, user, rng):
        """All users send the same two operations, and each must read their own last write on
        either gateway.
        """
        for number in count():
            if self.is_over:
                return
            writing, reading = (rng.choice(self.gateways.cached).client for _ in range(2))
            url, headers = f"https://example.org/{user}/{number}", self.headers[user]
            await writing.query(
                "mutation ($u: String) { updateProfile(avatarUrl: $u) { id } }", headers, u=url
            )
            assert await reading.query("{ me { avatarUrl } }", headers) == {"me": {"avatarUrl": url}}
            await asyncio.sleep(0.2)


async def set_up(gateways):
    """Registers each station with a nearby town that shows its readings. Returns the users' headers."""
    log, write = gateways.connections.log, gateways.database.write
    for north, site in enumerate(SITES, 10):
        await write(
            locations.add,
            [Location(f"{site}-town", "Town", LocationKind.PLACE, "ST", None, north, 0.1, ZONE)],
        )
        await write(
            registration.register, log, Registration(site, locations.site(site, site, north, 0, ZONE))
        )
    headers = {user: await gateways.uncached.auth_headers(user) for user in USERS}
    for user, user_headers in headers.items():
        await gateways.uncached.client.query(
            f'mutation {{ updateProfile(name: "{user}") {{ id }} }}', user_headers
        )
    return headers


async def test_racing_reads_and_writes_never_serve_stale_data_or_another_users_data(gateways):
    race, rng = Race(gateways, await set_up(gateways)), Random(SEED)
    # Some responses are delayed, so that the eviction that makes them stale arrives first.
    delays = Random(SEED)
    gateways.delay = lambda: delays.choice([0, 0, 0, 0.3])
    values = {site: count(1) for site in SITES}

    async with asyncio.timeout(300), asyncio.TaskGroup() as tasks:
        for _ in range(READERS):
            tasks.create_task(race.keep_reading(Random(rng.random())))
        for user in USERS:
            tasks.create_task(race.rename(user, Random(rng.random())))
        for _ in range(BURSTS):
            bursts = (race.write(site, Random(rng.random()), values[site]) for site in SITES)
            await race.assert_visible_within_a_second(
                dict(zip(SITES, await asyncio.gather(*bursts), strict=True))
            )
        race.is_over = True

    async def all_is_answered_from_the_caches():
        gateways.hints.clear()
        await asyncio.gather(*(race.read(s, q, "ann", False) for s in gateways.cached for q in QUERIES))
        return not gateways.hints

    await eventually(all_is_answered_from_the_caches)
