"""`barograph serve --live` as real processes."""

import asyncio

import pytest

from core.errors import BadInputError
from core.settings import Settings, load_settings
from ingest.crawlers.notice import provider_notice
from tests.support import seeded_locations
from tests.support.asgi_server import free_port
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import cluster_settings, eventually

WEATHER = "forecastStatus current { temperature } forecast(days: 14) { high }"


async def fresh(client, field):
    """Returns the location's weather. A busy machine may need more than the one query that a
    quiet one does.
    """
    query = f"{{ location: {field} {{ {WEATHER} }} }}"
    return (await client.until(query, lambda data: data["location"]["forecastStatus"] == "FRESH"))["location"]


async def test_a_new_data_folder_has_weather_for_a_town_and_a_point(tmp_path, providers):
    with Deployment(Settings(data=tmp_path / "data", **providers.settings), tmp_path) as deployment:
        deployment.start(arguments=["--live"])
        async with open_client(deployment.url) as client:
            for field in ('location(id: "2643743")', "locationAt(latitude: 44.43, longitude: -110.59)"):
                location = await fresh(client, field)
                assert location["current"]["temperature"] is not None
                assert len(location["forecast"]) == 14

    assert len(providers.requests["forecast"]) == 2
    assert "https://open-meteo.com/en/terms" in deployment.log_of("gateway")


@pytest.fixture
def cluster(request, tmp_path, providers):
    with cluster_settings(request, tmp_path, seeded=True) as settings:
        overrides = {"live": True, "rate_limit_fetches": "1/hour", "trusted_proxies": ["127.0.0.1"]}
        # The long timeout is for a busy machine.
        yield settings.model_copy(update=providers.settings | overrides | {"subgraph_timeout": 60})


async def test_two_hundred_first_queries_over_two_gateways_cause_one_fetch(cluster, tmp_path, providers):
    await seeded_locations.keep_large_cities(cluster)
    providers.delay["forecast"] = 0.5
    with Deployment(cluster, tmp_path) as deployment:
        # The first gateway calls the subgraphs' process, and the second runs them itself.
        deployment.roles["second"], deployment.ports["second"] = ["gateway"], free_port()
        deployment.extra_environments["second"] = {"BAROGRAPH_SUBGRAPH_URL": ""}
        deployment.start()
        async with open_client(deployment.url) as first, open_client(deployment.url_of("second")) as second:
            london = 'location(id: "2643743")'
            # The aliases differ, so that no gateway can merge the queries itself.
            queries = [f"{{ q{n}: {london} {{ {WEATHER} }} }}" for n in range(200)]
            answers = await asyncio.gather(
                *((first, second)[n % 2].query(query) for n, query in enumerate(queries))
            )
            assert {answer[f"q{n}"]["forecastStatus"] for n, answer in enumerate(answers)} <= {
                "FRESH",
                "PENDING",
            }
            assert await fresh(first, london) == await fresh(second, london)
            assert len(providers.requests["forecast"]) == 1

            # That used up this address's limit, in both processes, but not another address's.
            point = "{ locationAt(latitude: 1, longitude: 1) { forecastStatus } }"
            for client in (first, second):
                assert (await client.query(point))["locationAt"]["forecastStatus"] == "OVER_QUOTA"
            await first.query(point, {"X-Forwarded-For": "192.0.2.1"})
            await eventually(lambda: len(providers.requests["forecast"]) == 2)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, []),
        ({"live": True}, ["open-meteo", "metar", "nws"]),
        ({"live": True, "provider_contact": "me@example.org"}, ["open-meteo", "met-norway", "metar", "nws"]),
        ({"live": True, "providers": "metar"}, ["metar"]),
    ],
)
def test_live_turns_on_the_providers_whose_terms_are_met(settings, expected):
    assert Settings(**settings).providers == expected


def test_the_notice_names_each_host_and_how_to_get_the_fallback_but_no_secret():
    notice = provider_notice(
        Settings(live=True, open_meteo_key="sesame", metar_url="https://a:sesame@example.org/")
    )

    for text in (
        "customer-api.open-meteo.com",
        "(example.org)",
        "api.weather.gov",
        "BAROGRAPH_PROVIDER_CONTACT",
    ):
        assert text in notice
    assert "sesame" not in notice


def test_an_invalid_contact_is_reported_as_such_with_live(monkeypatch):
    monkeypatch.setenv("BAROGRAPH_PROVIDER_CONTACT", "me")
    with pytest.raises(BadInputError, match=r"^BAROGRAPH_PROVIDER_CONTACT: "):
        load_settings(live=True)
