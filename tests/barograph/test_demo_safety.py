"""Tests that the demo hands out operator tokens only when that is safe.

The routes are always served on loopback. The `host` that the demo is given is never bound.
"""

from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from barograph.admin.installation import open_installation
from barograph.demo.safety import isolated_settings
from barograph.demo.simulation import STORM_DURATION, StormSchedule
from barograph.demo.startup import add_demo
from barograph.serving.process import Process
from barograph.serving.server import Address
from core import clock
from core.security.identity import Identity
from core.settings import Settings
from stores import providers
from stores.access import partners
from stores.stations import registration
from stores.users import profiles
from tests.support.asgi_server import serving
from tests.support.deployment import open_client
from tests.support.fixtures import seeded_embedded_settings

LONDON = "2643743"
REAL_DATA = {
    "stations": lambda sql, log: registration.register(
        sql, log, registration.Registration("roof", LONDON, None)
    ),
    "users": lambda sql, log: profiles.ensure(sql, Identity("user:ann", 0), clock.now()),
    "partners": lambda sql, log: partners.add(sql, "acme", clock.now()),
    "providers": lambda sql, log: providers.register(sql, "MET Norway", clock.now()),
}


@asynccontextmanager
async def demo_routes(folder, host="127.0.0.1", seed=None, **settings):
    async with AsyncExitStack() as resources:
        connections = await resources.enter_async_context(
            open_installation(seeded_embedded_settings(folder, **settings))
        )
        if seed:
            await connections.database.write(seed, connections.log)
        process = Process(resources)
        await add_demo(process, connections, Address(host, 4000), is_first=True)
        url = await resources.enter_async_context(serving(process, path=""))
        yield (await resources.enter_async_context(open_client(url))).session


async def read_only_reason(http, headers=None):
    """Asserts that the demo is read-only for a request with these headers, and returns the reason."""
    state = await (await http.get("/demo", headers=headers)).json()
    storm, token = [
        await http.post(path, headers=headers) for path in (f"/demo/storm?place={LONDON}", "/demo/token")
    ]
    assert (state["isInteractive"], storm.status, token.status) == (False, 403, 403)
    return (await token.json())["detail"]


async def test_only_a_local_browser_can_get_a_token_and_start_a_storm(tmp_path):
    async with demo_routes(tmp_path) as http:
        local_headers = {"Host": "localhost:4000", "Origin": "http://localhost:4000"}
        assert "token" in await (await http.post("/demo/token", headers=local_headers)).json()
        assert (await http.get("/demo/token")).status == 405
        assert (await http.post("/demo/storm?place=../elsewhere")).status == 400

        assert "proxy" in await read_only_reason(http, {"X-Forwarded-For": "192.0.2.1"})
        assert "another site" in await read_only_reason(http, {"Origin": "https://example.org"})
        for host in ("example.org", "127.0.0.1.example.org", "[", "192.0.2.1:4000"):
            assert "localhost" in await read_only_reason(http, {"Host": host})

        state = await (await http.post(f"/demo/storm?place={LONDON}")).json()
        assert [storm["place"] for storm in state["storms"]] == [LONDON]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"host": "0.0.0.0"}, "listens on 0.0.0.0"),
        ({"public_url": "https://weather.example.org"}, "public address"),
        *(({"seed": write}, f"has {kind} that are not the demo's") for kind, write in REAL_DATA.items()),
    ],
)
async def test_a_demo_that_is_public_or_has_real_data_is_read_only(tmp_path, options, reason):
    async with demo_routes(tmp_path, **options) as http:
        assert reason in await read_only_reason(http)


def test_an_ongoing_storm_is_not_restarted_and_a_server_restart_moves_to_the_next_location(tmp_path):
    storms, now = StormSchedule(tmp_path, ("a", "b")), clock.now()
    storms.schedule("a", now)
    storms.schedule("a", now + STORM_DURATION - 1)
    assert storms.latest_start("a") == now
    assert StormSchedule(tmp_path, ("a", "b")).schedule_first(now) == "b"


async def test_a_demo_with_remote_subgraphs_issues_no_operator_token(tmp_path):
    async with demo_routes(tmp_path, subgraph_url="http://127.0.0.1:4001/subgraphs/{name}") as http:
        assert "subgraphs that may hold other data" in await read_only_reason(http)


def test_a_demo_with_a_database_of_its_own_shares_no_topics_and_no_archive(tmp_path):
    real = Settings(kafka="127.0.0.1:9092", archive_folder=tmp_path)
    demo = isolated_settings(real)
    assert (demo.data, demo.namespace, demo.archive_folder) == (real.data / "demo", "demo-barograph", None)


def test_a_demo_in_a_given_database_keeps_that_databases_topics(tmp_path):
    for overrides in ({"data": tmp_path}, {"database_url": "postgresql://127.0.0.1/weather"}):
        assert isolated_settings(Settings(**overrides)).namespace == "barograph"
