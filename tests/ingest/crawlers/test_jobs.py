import asyncio

import pytest
from aiohttp import web

from core.errors import BadInputError
from core.settings import load_settings
from stores import providers
from tests.ingest.crawlers.fake_provider import open_meteo_response
from tests.subgraphs.location.conftest import make_query_function
from tests.support.fixtures import embedded_only, eventually, running
from workers import crawlers, forecasts, pipeline


async def test_a_forecast_reaches_graphql_once_though_two_workers_run_and_a_provider_fails(server, configure):
    server.respond = lambda request: (
        open_meteo_response(request) if "latitude" in request.query else web.Response(status=403)
    )
    connections = configure("met-norway,open-meteo", "t1,t2")
    ask = make_query_function(connections)

    async def highs():
        location = await ask('{ location(id: "t2") { forecast(days: 2) { high } attributions } }')
        return location["forecast"] and location

    async def errors():
        statuses = await connections.database.read(providers.statuses)
        return {status.name: status.last_error for status in statuses if status.last_error}

    async with running(connections, crawlers, pipeline, forecasts), running(connections, crawlers):
        location = await eventually(highs, 60)
        assert "HTTP 403" in (await eventually(errors))["met-norway"]

    assert location["forecast"] == [{"high": 7.5}] * 2
    assert "Open-Meteo.com" in location["attributions"][0]
    assert [request.path for request in server.requests].count("/open_meteo") == 1


@embedded_only
async def test_a_provider_that_is_no_longer_configured_is_not_crawled_and_loses_its_status(server, configure):
    await server.crawl(configure("open-meteo", "t1"), 1)
    connections = configure("", "t1,t2")

    [job] = crawlers.tasks(connections)
    await asyncio.wait_for(job.run(server.now), 30)

    assert await connections.database.read(providers.statuses) == []
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("PROVIDERS", "yr", "PROVIDERS: there is no provider 'yr'; the providers are open-meteo, met-norway"),
        ("PROVIDERS", "met-norway", "terms require a contact; set BAROGRAPH_PROVIDER_CONTACT"),
        ("PROVIDER_CONTACT", "me", "PROVIDER_CONTACT: .* write your email address or site"),
        ("PROVIDER_LOCATIONS", "saved,largest:many", "PROVIDER_LOCATIONS: cannot read 'largest:many'"),
        ("PROVIDER_INTERVAL", "10", "PROVIDER_INTERVAL: .* 60"),
        ("OPEN_METEO_QUOTA", "100/week", "OPEN_METEO_QUOTA: cannot read '100/week'"),
        ("METAR_URL", "localhost/metar", "METAR_URL: .*URL"),
    ],
)
def test_the_error_for_an_invalid_setting_names_it(monkeypatch, name, value, message):
    monkeypatch.setenv(f"BAROGRAPH_{name}", value)
    with pytest.raises(BadInputError, match=message):
        load_settings()
