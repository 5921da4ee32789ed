"""How the provider's quota is shared, over hours of simulated time."""

import pytest

from core import clock
from core.clock import DAY, HOUR, MINUTE, SECOND
from core.http.graphql import Caller
from core.security.identity import Identity
from ingest.crawlers import client, met_norway, on_demand, open_meteo
from ingest.crawlers.client import Response, open_session
from ingest.crawlers.crawler import Crawler
from ingest.crawlers.provider import Publisher
from stores import demand
from stores.demand import Problem, Subject
from stores.locations.points import point_at
from subgraphs.shared.demand import DemandRecorder
from tests.live.conftest import DELHI, LONDON, requested_latitudes
from tests.support.fixtures import embedded_only

pytestmark = embedded_only


class Simulation:
    """Runs the crawler and the fetcher on a clock that only moves when it is told to."""

    def __init__(self, connections, session):
        self.now = clock.now() // DAY * DAY
        self._connections = connections
        self._session = session

    def start(self):
        provider = open_meteo.provider(self._connections)
        self._crawler = Crawler(provider, self._connections)
        self._fetcher = on_demand.OnDemandFetcher(self._connections, [provider])
        self._recorder = DemandRecorder(self._connections)

    async def ask(self, points, caller):
        keys = [(point.id, Subject.FORECAST) for point in points]
        return await self._recorder.ask(self._connections.database, caller, [], keys)

    async def run(self, duration):
        """Does all the work that is due, and then lets the time pass."""
        while await self._fetcher.fetch_next(self._session, Subject.FORECAST, self.now):
            pass
        await self._crawler.prepare(self.now)
        while batch := await self._crawler.take_batch(self.now):
            await self._crawler.fetch_batch(self._session, batch, self.now)
        self.now += duration

    async def row(self, id):
        [row] = (await self._connections.database.read(demand.get, [(id, Subject.FORECAST)])).values()
        return row


@pytest.fixture
async def simulation(live, providers, monkeypatch):
    async def discard(*_):
        return []

    async with open_session("") as session:
        simulation = Simulation(live.connections, session)
        providers.now = lambda: simulation.now
        monkeypatch.setattr(clock, "now", providers.now)
        monkeypatch.setattr(on_demand, "MAX_QUOTA_WAIT", 0)
        # Only the requests matter here, and parsing thousands of forecasts would take long.
        monkeypatch.setattr(Publisher, "handle_response", discard)
        yield simulation


def scattered_points(start, count):
    return [point_at(n // 100 / 2 - 60, n % 100) for n in range(start, start + count)]


async def test_a_stranger_who_asks_for_ten_thousand_points_gets_only_their_share(live, providers, simulation):
    live.configure(providers="open-meteo")
    simulation.start()

    refused = 0
    for start in range(0, 10_000, 25):
        refused += len(
            (await simulation.ask(scattered_points(start, 25), Caller(address="192.0.2.1"))).refused
        )
        await simulation.run(5 * SECOND)
    receipt = await simulation.ask([point_at(80, 0)], Caller(address="192.0.2.2"))
    await simulation.run(0)

    assert refused == 10_000 - 120
    assert sum(map(len, requested_latitudes(providers))) == 120 + 1
    assert (receipt.refused, providers.refused) == (set(), 0)


async def test_many_strangers_stay_inside_the_quota_and_never_delay_the_saved_locations(
    live, providers, simulation
):
    providers.quotas = {"minute": 120, "hour": 200, "day": 400}
    live.configure(
        providers="open-meteo",
        provider_locations=[LONDON, DELHI],
        open_meteo_quota="120/minute,200/hour,400/day",
    )
    simulation.start()

    for n in range(24 * 12):
        await simulation.ask(scattered_points(35 * n, 25), Caller(address=f"stranger {n}"))
        await simulation.run(5 * MINUTE)
        assert simulation.now - (await simulation.row(LONDON)).fetched_at <= HOUR + 10 * MINUTE

    assert providers.refused == 0
    assert 0.85 * 400 < providers.calls <= 400
    assert (await simulation.row(scattered_points(35 * n, 25)[-1].id)).problem is Problem.OVER_QUOTA


async def test_partners_and_operators_have_no_limit_of_their_own(live, simulation):
    live.configure(providers="open-meteo", rate_limit_fetches="2/hour")
    simulation.start()
    identities = [
        Identity("user:ann", 0),
        Identity("partner:acme", 0),
        Identity("user:op", 0, frozenset({"admin"})),
    ]

    receipts = [
        await simulation.ask(scattered_points(10 * n, 5), Caller(identity=identity))
        for n, identity in enumerate(identities)
    ]

    assert [receipt.fetches for receipt in receipts] == [2, 5, 5]


async def test_a_location_is_refreshed_less_often_and_then_not_at_all_once_nobody_asks(
    live, providers, simulation
):
    live.configure(providers="open-meteo")
    simulation.start()
    start = simulation.now

    await simulation.ask([point_at(10, 10)], Caller())
    for _ in range(3 * 48):
        await simulation.run(30 * MINUTE + 10 * SECOND)

    hours = [(request.time - start) // HOUR for request in providers.requests["forecast"]]
    assert hours == [0, 1, 2, 5, 8, 11, 14, 17, 20, 23]
    await live.connections.database.write(demand.trim, simulation.now + DAY)
    assert not await live.connections.database.read(demand.get, [("geo:10.00,10.00", Subject.FORECAST)])


async def test_a_location_that_always_fails_does_not_keep_the_others_from_being_fetched(
    live, simulation, monkeypatch
):
    async def fetch_url(session, url, query, *args, **kwargs):
        if "-45.0000" in query["latitude"].split(","):
            return Response(500, error="HTTP 500")
        return await client.fetch_url(session, url, query, *args, **kwargs)

    monkeypatch.setattr("ingest.crawlers.provider.fetch_url", fetch_url)
    live.configure(providers="open-meteo")
    simulation.start()
    bad, *batch = [point_at(-45, 0), *scattered_points(0, 7)]
    await simulation.ask([bad, *batch], Caller())
    await simulation.run(10 * SECOND)

    for new in scattered_points(10, 40):
        await simulation.ask([new], Caller())
        await simulation.run(20 * SECOND)
        assert (await simulation.row(new.id)).fetched_at

    assert [(await simulation.row(point.id)).problem for point in batch] == [None] * 7
    assert (await simulation.row(bad.id)).problem is Problem.PROVIDER_FAILING


async def test_the_fallback_crawls_a_saved_location_for_as_long_as_the_first_provider_fails(
    live, providers, simulation
):
    live.configure(provider_contact="me@example.org", provider_locations=[LONDON])
    simulation.start()
    fallback = Crawler(met_norway.provider(live.connections), live.connections, "open-meteo")

    counts = []
    for status in (None, 503, None):
        providers.fail["forecast"] = status
        for _ in range(18):
            await simulation.run(5 * MINUTE)
        await fallback.prepare(simulation.now)
        counts.append(fallback.schedule.plan.count)

    assert counts == [0, 1, 0]
