"""The short form of the chaos suite: a few cases, with short outages, on one cluster."""

import dataclasses

import pytest
import pytest_asyncio

from tests.chaos.api import HANG_SECONDS
from tests.chaos.cases import CASES
from tests.chaos.disaster_trial import trial_for
from tests.chaos.trial import Form
from tests.chaos.world import world_for
from tests.servers import private_servers

SHORT = [
    "kill-worker-pipeline",
    "kill-gateway-a",
    "freeze-postgres",
    "kill-redis",
    "kill-kafka-and-postgres",
    "restore-postgres",
    "fill-disk",
    "wipe-kafka",
]
FORM = Form(server_seconds=2, process_seconds=1, is_busy=True)

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(600)]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def world(tmp_path_factory):
    with private_servers() as servers:
        cases = [CASES[name] for name in SHORT]
        async with world_for(cases, servers, tmp_path_factory.mktemp("chaos")) as running:
            yield running


@pytest.mark.parametrize("name", SHORT)
async def test_nothing_is_lost_doubled_or_left_hanging_and_all_recovers(world, name):
    case = CASES[name]
    form = dataclasses.replace(FORM, server_seconds=HANG_SECONDS + 1) if name.startswith("freeze") else FORM

    outcome = await trial_for(world, case, form).run()

    assert outcome.faults == []
    assert outcome.acknowledged > 0


async def test_the_audit_finds_what_is_taken_from_the_database_or_made_up(world):
    first, second = world.steady[:2]
    async with world.cluster.sql() as sql:
        await sql.execute("DELETE FROM reading_chunks WHERE source = $1", first.code)
        await sql.execute("DELETE FROM reading_days WHERE source = $1", second.code)
    world.due_alerts.remove(min(world.due_alerts))

    faults = [fault.partition(", ")[0] for fault in await world.faults([first, second])]

    assert faults == [
        f"the readings of {first.code}: {len(first.acknowledged)} lost",
        f"the days of {second.code} hold 0 mm of rain",
        *(
            f"alerts by {listener}: 1 false"
            for listener in ("polling", "server-sent events", "WebSocket", "webhook")
        ),
    ]
