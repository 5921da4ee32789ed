"""What clients get while a provider is slow, down or refusing requests."""

import pytest

from core import clock
from core.clock import HOUR
from core.http.graphql import Caller
from core.weather.providers import MET_NORWAY
from stores import demand
from stores import providers as provider_store
from stores.demand import Subject
from tests.live.conftest import DELHI, LONDON, YELLOWSTONE
from tests.support.fixtures import embedded_only, eventually, running
from workers import crawlers, forecasts, pipeline

pytestmark = embedded_only


@pytest.fixture
def advance(monkeypatch, providers):
    """Returns a function that moves the clocks of Barograph and the providers forward."""

    def advance(duration):
        before = clock.now
        providers.now = lambda: before() + duration
        monkeypatch.setattr(clock, "now", providers.now)

    return advance


async def test_a_query_does_not_outwait_a_slow_provider_and_the_forecast_arrives_later(live, providers):
    providers.delay["forecast"] = 6
    await live.start(providers="open-meteo")

    first = await live.location(LONDON, "forecastStatus forecast { high } current { time }")

    assert first == {"forecastStatus": "PENDING", "forecast": [], "current": None}
    assert (await live.until_status(LONDON, "FRESH"))["forecast"]
    assert len(providers.requests["forecast"]) == 1


@pytest.mark.parametrize(
    ("code", "status"), [(503, "PROVIDER_FAILING"), (403, "PROVIDER_FAILING"), (429, "OVER_QUOTA")]
)
async def test_an_old_forecast_is_served_with_the_reason_until_the_provider_recovers(
    live, providers, advance, code, status
):
    await live.start(providers="open-meteo")
    await live.until_status(LONDON, "FRESH")
    providers.fail["forecast"] = code
    advance(2 * HOUR)

    old = await live.until_status(LONDON, status, "forecast(days: 14) { high } current { temperature }")
    assert len(old["forecast"]) == 14
    assert old["current"]
    assert (await live.until_status(DELHI, status))["forecast"] == []
    # The provider is paused, so the query for Delhi caused no request.
    assert [request.status for request in providers.requests["forecast"]][:2] == [200, code]
    assert len(providers.requests["forecast"]) <= 3

    providers.fail.clear()
    advance(HOUR)
    await live.until_status(LONDON, "FRESH")
    await live.until_status(DELHI, "FRESH")


async def test_a_stale_forecast_is_served_at_once_and_refreshed_behind_the_answer(live, providers, advance):
    await live.start(providers="open-meteo")
    await live.until_status(LONDON, "FRESH")
    advance(30 * HOUR)

    first = await live.location(LONDON, "forecastStatus forecast { high }")

    assert (first["forecastStatus"], len(first["forecast"])) == ("STALE", 7)
    await live.until_status(LONDON, "FRESH")
    assert len(providers.requests["forecast"]) == 2


@pytest.mark.usefixtures("patient")
async def test_the_fallback_is_used_only_while_the_first_provider_fails(live, providers):
    await live.start(provider_contact="me@example.org")
    await live.location(DELHI, "forecastStatus")
    assert not providers.requests["met-norway"]
    providers.fail["forecast"] = 500

    point = await live.location(YELLOWSTONE, "forecastStatus current { source } attributions")

    assert (point["forecastStatus"], point["current"]) == ("FRESH", {"source": MET_NORWAY})
    assert "MET Norway" in point["attributions"][0]


async def test_a_wrong_key_is_named_in_the_providers_status_and_never_shown(live, providers, caplog):
    providers.key = "right"
    await live.start(providers="open-meteo", open_meteo_key="sesame")

    await live.until_status(LONDON, "PROVIDER_FAILING")
    await live.until_status(DELHI, "PROVIDER_FAILING")

    async def error():
        return (await live.connections.database.read(provider_store.statuses))[0].last_error

    assert "check BAROGRAPH_OPEN_METEO_KEY" in await eventually(error)
    assert len(providers.requests["forecast"]) == 1
    assert "sesame" not in caplog.text


async def test_time_that_the_gateway_has_already_spent_counts_against_the_wait(live, monkeypatch):
    # No worker runs, so a query that waited would wait for all of this time.
    monkeypatch.setattr("subgraphs.shared.demand.MAX_FETCH_WAIT", HOUR)
    live.configure()

    assert await live.location(LONDON, "forecastStatus", Caller(elapsed=HOUR)) == {
        "forecastStatus": "PENDING"
    }


async def test_a_fetched_forecast_that_no_worker_has_processed_does_not_make_the_old_one_fresh(
    live, providers, advance
):
    live.configure(providers="open-meteo")
    async with running(live.connections, crawlers, pipeline, forecasts):
        await live.until_status(LONDON, "FRESH")
    advance(30 * HOUR)

    async def is_fetched():
        await live.location(LONDON, "forecastStatus")
        [row] = (await live.connections.database.read(demand.get, [(LONDON, Subject.FORECAST)])).values()
        return clock.now() - row.fetched_at < HOUR

    async with running(live.connections, crawlers):
        await eventually(is_fetched)
    assert await live.location(LONDON, "forecastStatus") == {"forecastStatus": "STALE"}
