"""Tests that several real gateway processes share one rate limit."""

import asyncio
import secrets
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import aiohttp

from core.settings import Settings
from tests.support.deployment import Deployment

SUPERGRAPH = Path(__file__).parents[1] / "gateway/transports/shelf.graphql"


def start(deployment, *arguments):
    deployment.start(command="gateway", arguments=["--supergraph", str(SUPERGRAPH), *arguments])
    return deployment.url


async def burst(urls, requests, **headers):
    """Sends the requests concurrently, spread over the URLs, and counts the responses by status."""
    async with aiohttp.ClientSession(headers=headers) as session:

        async def send(url):
            async with session.post(f"{url}/graphql", json={"query": "{ __typename }"}) as response:
                await response.read()
                return response.status

        return Counter(await asyncio.gather(*(send(urls[index % len(urls)]) for index in range(requests))))


async def test_two_gateways_on_one_redis_enforce_a_limit_to_within_ten_percent(tmp_path, redis_url):
    settings = Settings(
        data=tmp_path,
        redis_url=redis_url,
        namespace=f"t{secrets.token_hex(6)}",
        rate_limit_anonymous="200/hour",
        rate_limit_redis_timeout=60,
    )
    with ExitStack() as running:
        urls = [start(running.enter_context(Deployment(settings, tmp_path))) for _ in range(2)]
        statuses = await burst(urls, 600)

    assert statuses.keys() == {200, 429}
    assert 200 <= statuses[200] <= 220


async def test_the_workers_of_one_server_share_a_limit_without_redis(tmp_path):
    with Deployment(Settings(data=tmp_path, rate_limit_anonymous="200/hour"), tmp_path) as deployment:
        url = start(deployment, "--workers", "2")
        statuses = await burst([url], 600)
        deployment.stop()

    assert statuses.keys() == {200, 429}
    assert 200 <= statuses[200] <= 220


async def test_the_standalone_gateway_has_no_default_limit_and_leaves_tokens_to_the_subgraphs(tmp_path):
    with Deployment(Settings(data=tmp_path), tmp_path) as deployment:
        for name in [name for name in deployment.environment if "RATE_LIMIT" in name]:
            del deployment.environment[name]
        assert await burst([start(deployment)], 700, Authorization="Bearer theirs") == {200: 700}
