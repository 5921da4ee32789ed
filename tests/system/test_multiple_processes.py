"""Tests `barograph serve --workers N` on SQLite, where N processes share one port. Metrics identify each
process by the label `copy`.
"""

import os
import signal
from contextlib import suppress
from pathlib import Path

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from core.settings import Settings
from tests.support import seeded_locations
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import eventually
from workers import WORKERS

CURRENT = '{ location(id: "reef") { current { temperature } } }'


@pytest.fixture
async def deployment(tmp_path):
    await seeded_locations.copy_to_sqlite(tmp_path)
    with Deployment(Settings(data=tmp_path), tmp_path) as deployment:
        deployment.start(arguments=["--workers", "2"])
        yield deployment


def child_pids(deployment):
    """Returns the pids of the server's child processes, oldest first."""
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if int(fields[1]) == deployment.processes["gateway"].pid:
                children.append((int(fields[19]), int(stat.parent.name)))
    return [pid for _, pid in sorted(children)]


async def scrape(deployment, name):
    """Returns the samples of one metric. It uses a new connection, which may reach either process."""
    async with aiohttp.request("GET", f"{deployment.url}/metrics") as response:
        families = list(text_string_to_metric_families(await response.text()))
    assert len({family.name for family in families}) == len(families)
    return [sample for family in families for sample in family.samples if sample.name == name]


async def wait_for_both_processes(deployment):
    async def check():
        return [sample.value for sample in await scrape(deployment, "barograph_copy_up")] == [1, 1]

    await eventually(check, 60)


async def workers_by_process(deployment):
    running = await scrape(deployment, "barograph_worker_running")
    return sorted((sample.labels["worker"], sample.labels["copy"]) for sample in running)


async def check_every_process_serves_a_new_reading(deployment, key, temperature):
    async with open_client(deployment.url) as client:
        assert (await client.report(key, {"temperature": temperature})).status == 202
    for _ in range(12):
        async with open_client(deployment.url) as client:
            await client.until(
                CURRENT, lambda data: data["location"]["current"] == {"temperature": temperature}
            )


async def test_only_one_process_runs_the_workers_even_after_it_is_killed_and_replaced(deployment):
    key, expected = deployment.add_site("reef"), sorted((name, "0") for name in WORKERS)
    await wait_for_both_processes(deployment)
    assert await workers_by_process(deployment) == expected
    await check_every_process_serves_a_new_reading(deployment, key, 20)

    first, second = child_pids(deployment)
    os.kill(first, signal.SIGKILL)

    async def is_replaced():
        return len({*child_pids(deployment)} - {first}) == 2

    await eventually(is_replaced, 60)
    await wait_for_both_processes(deployment)
    assert second in child_pids(deployment)
    assert await workers_by_process(deployment) == expected
    await check_every_process_serves_a_new_reading(deployment, key, 21)
    assert deployment.stop() == [0]


async def test_every_scrape_has_the_metrics_of_each_process_and_the_shared_metrics_once(deployment):
    await wait_for_both_processes(deployment)
    for _ in range(8):
        per_process = await scrape(deployment, "process_cpu_seconds_total")
        assert [sample.labels for sample in per_process] == [{"copy": "0"}, {"copy": "1"}]
    for _ in range(10):
        async with open_client(deployment.url) as client:
            await client.query("query Counted { __typename }")
    counts = await scrape(deployment, "barograph_requests_total")
    assert all("copy" in sample.labels for sample in counts)
    assert sum(sample.value for sample in counts) == 10
    [shared] = await scrape(deployment, "barograph_server_up")
    assert "copy" not in shared.labels
