"""Tests the limits on work (the units in which a request's execution is charged) through the API of a
complete installation.
"""

import asyncio

from core.settings import Settings
from tests.support.installation import installation

LONDON = '{ location(id: "2643743") { name } }'


def searches(count, first=100, shift=0):
    near = "{{latitude: {}, longitude: {}, radiusKm: 40000}}"
    aliases = (
        f"a{n}: locations(near: {near.format(n % 80, shift)}, first: {first}) {{ id }}" for n in range(count)
    )
    return f"{{ {' '.join(aliases)} }}"


async def test_one_callers_worldwide_searches_are_stopped_without_opening_a_circuit_breaker(
    seeded_settings,
):
    async with installation(seeded_settings, ["gateway"]) as instance:
        results = await asyncio.gather(*(instance.client.execute(searches(200, shift=n)) for n in range(6)))

        for result in results:
            [error] = result["errors"]
            assert (result["data"], error["extensions"]["code"]) == (None, "LIMIT_EXCEEDED")
            assert "Ask for fewer" in error["message"]
            assert "BAROGRAPH_MAX_WORK" in error["message"]
        assert await instance.client.query(LONDON) == {"location": {"name": "London"}}


async def test_expensive_queries_exhaust_their_callers_cost_limit_long_before_its_request_limit(
    tmp_path, monkeypatch
):
    # Planning is charged by CPU time, so one slow garbage collection could use up this small limit.
    monkeypatch.setattr("gateway.limits.accounts.thread_time", lambda: 0.0)
    settings = Settings(
        data=tmp_path,
        rate_limit_anonymous="100/hour",
        rate_limit_user="100/hour",
        rate_limit_cost_per_request=100,
    )
    async with installation(settings, ["gateway"]) as instance:
        post = instance.client.session.post
        # This query's estimated cost is only 10, but the work that it really does is much higher.
        await instance.client.query(searches(10, first=1))

        async with post("/graphql", json={"query": LONDON}) as response:
            [error] = (await response.json())["errors"]
        assert (response.status, error["extensions"]["code"]) == (429, "RATE_LIMITED")
        assert "the anonymous-cost limit is 10,000 in 3,600 s" in error["message"]
        assert int(response.headers["retry-after"]) > 3000
        async with instance.client.session.get("/v1/locations/2643743") as response:
            assert response.status == 429
        assert await instance.client.query(LONDON, await instance.auth_headers("ann"))
