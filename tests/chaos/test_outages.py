"""A short version of the chaos suite for pytest. It runs a few failure cases, with short outages, on one
cluster under load.
"""

import dataclasses

import pytest
import pytest_asyncio

from tests.chaos.api import HANG_SECONDS
from tests.chaos.cases import CASES
from tests.chaos.disaster_trial import trial_for
from tests.chaos.environment import running_environment
from tests.chaos.trial import Timing
from tests.support.servers import private_servers

SHORT_CASES = [
    "kill-worker-pipeline",
    "kill-gateway-a",
    "freeze-postgres",
    "kill-redis",
    "kill-kafka-and-postgres",
    "restore-postgres",
    "fill-disk",
    "wipe-kafka",
]
TIMING = Timing(server_seconds=2, process_seconds=1, is_busy=True)

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(600)]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def environment(tmp_path_factory):
    with private_servers() as servers:
        cases = [CASES[name] for name in SHORT_CASES]
        async with running_environment(cases, servers, tmp_path_factory.mktemp("chaos")) as running:
            yield running


@pytest.mark.parametrize("name", SHORT_CASES)
async def test_nothing_is_lost_duplicated_or_hung_and_the_cluster_recovers(environment, name):
    case = CASES[name]
    timing = (
        dataclasses.replace(TIMING, server_seconds=HANG_SECONDS + 1) if name.startswith("freeze") else TIMING
    )

    outcome = await trial_for(environment, case, timing).run()

    assert outcome.problems == []
    assert outcome.acknowledged > 0


async def test_the_audit_detects_deleted_rows_and_unexpected_alerts(environment):
    first, second = environment.steady_stations[:2]
    async with environment.cluster.sql() as sql:
        await sql.execute("DELETE FROM reading_chunks WHERE source = $1", first.code)
        await sql.execute("DELETE FROM reading_days WHERE source = $1", second.code)
    environment.expected_alerts.remove(min(environment.expected_alerts))

    faults = [problem.partition(", ")[0] for problem in await environment.problems([first, second])]

    assert faults == [
        f"the readings of {first.code}: {len(first.acknowledged)} lost",
        f"the days of {second.code} hold 0 mm of rain",
        *(
            f"alerts by {listener}: 1 false"
            for listener in ("polling", "server-sent events", "WebSocket", "webhook")
        ),
    ]
