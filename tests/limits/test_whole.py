"""The limits on work, as a client of a whole installation meets them."""

import asyncio

from core.settings import Settings
from tests.whole import installation

LONDON = '{ location(id: "2643743") { name } }'


def searches(count, first=100, shift=0):
    near = "{{latitude: {}, longitude: {}, radiusKm: 40000}}"
    aliases = (
        f"a{n}: locations(near: {near.format(n % 80, shift)}, first: {first}) {{ id }}" for n in range(count)
    )
    return f"{{ {' '.join(aliases)} }}"


async def test_one_caller_s_searches_of_the_whole_world_are_stopped_and_open_no_breaker(settings_with_places):
    async with installation(settings_with_places, ["gateway"]) as site:
        answers = await asyncio.gather(*(site.client.answer(searches(200, shift=n)) for n in range(6)))

        for answer in answers:
            [error] = answer["errors"]
            assert (answer["data"], error["extensions"]["code"]) == (None, "LIMIT_EXCEEDED")
            assert "Ask for fewer" in error["message"]
            assert "BAROGRAPH_MAX_WORK" in error["message"]
        assert await site.client.query(LONDON) == {"location": {"name": "London"}}


async def test_costly_queries_use_up_their_own_caller_s_rate_limit_long_before_its_requests(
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
    async with installation(settings, ["gateway"]) as site:
        post = site.client.session.post
        # Its estimate is only 10, but its work is not.
        await site.client.query(searches(10, first=1))

        async with post("/graphql", json={"query": LONDON}) as reply:
            [error] = (await reply.json())["errors"]
        assert (reply.status, error["extensions"]["code"]) == (429, "RATE_LIMITED")
        assert "the anonymous-cost limit is 10,000 in 3,600 s" in error["message"]
        assert int(reply.headers["retry-after"]) > 3000
        async with site.client.session.get("/v1/locations/2643743") as reply:
            assert reply.status == 429
        assert await site.client.query(LONDON, await site.headers_of("ann"))
