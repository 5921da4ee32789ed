import asyncio

import pytest

from core.runtime.circuit_breaker import CircuitBreaker
from core.work import LARGE_REQUEST_UNITS, Budget
from gateway.subgraphs.protocol import Caller, SubgraphUnavailableError
from gateway.subgraphs.resilience import PROBE_QUERY, ResilientSubgraph


class ScriptedSubgraph:
    """Handles each fetch by the script's next letter: `a` responds, `f` fails and `h` hangs.

    `probe` is the letter for every probe query.
    """

    def __init__(self, script, probe="f"):
        self.probe = probe
        self.script = list(script)

    async def fetch(self, query, variables, caller, *, mutation):
        step = self.probe if query == PROBE_QUERY else self.script.pop(0)
        if step == "h":
            await asyncio.Event().wait()
        if step == "f":
            raise SubgraphUnavailableError("down")
        return {"data": {}}


async def fetch_succeeds(resilient, mutation=False, caller="ann"):
    try:
        with Budget(caller=caller):
            return bool(await resilient.fetch("{ a }", {}, Caller(), mutation=mutation))
    except SubgraphUnavailableError:
        return False
    finally:
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})


@pytest.mark.parametrize(
    ("script", "mutation", "answered", "left"),
    [
        ("fa", False, True, ""),
        ("ffa", False, False, "a"),
        ("fa", True, False, "a"),
        ("ha", False, False, "a"),
    ],
)
async def test_a_query_is_retried_once_within_its_time_and_a_mutation_never(script, mutation, answered, left):
    subgraph = ScriptedSubgraph(script)

    assert await fetch_succeeds(ResilientSubgraph(subgraph, 0.05, CircuitBreaker()), mutation) is answered
    assert subgraph.script == list(left)


async def test_the_breaker_opens_at_half_and_lets_one_fetch_through_every_five_seconds():
    now = 0
    subgraph = ScriptedSubgraph("afaf" + "f" + "aa")
    resilient = ResilientSubgraph(subgraph, 1, CircuitBreaker(clock=lambda: now))

    async def tries(count):
        return [await fetch_succeeds(resilient, mutation=True) for _ in range(count)], len(subgraph.script)

    assert await tries(6) == ([True, False, True, False, False, False], 3)
    now = 5
    assert await tries(2) == ([False, False], 2)
    now = 10
    assert await tries(2) == ([True, True], 0)


@pytest.mark.parametrize(
    ("callers", "probe", "is_built_in", "opens"),
    [
        ("aaaaaaaa", "a", False, False),
        ("abababab", "a", False, False),
        ("abcdabcd", "a", False, True),
        ("abcdabcd", "a", True, False),
        ("aaaaaaaa", "h", False, True),
        ("aaaaaaaa", "h", True, True),
    ],
)
async def test_slow_queries_open_the_breaker_only_if_the_subgraph_is_at_fault(
    callers, probe, is_built_in, opens
):
    breaker = CircuitBreaker(clock=lambda: 0)
    resilient = ResilientSubgraph(
        ScriptedSubgraph("h" * len(callers), probe), 0.01, breaker, is_built_in=is_built_in
    )

    for caller in callers:
        assert not await fetch_succeeds(resilient, caller=caller)

    assert breaker.allows() is not opens


@pytest.mark.parametrize(
    ("is_built_in", "outcome"), [(True, TimeoutError), (False, SubgraphUnavailableError)]
)
async def test_a_large_request_to_a_built_in_subgraph_is_exempt_from_the_fetch_timeout(is_built_in, outcome):
    resilient = ResilientSubgraph(ScriptedSubgraph("h"), 0.01, CircuitBreaker(), is_built_in=is_built_in)

    with Budget() as budget:
        budget.spend(2 * LARGE_REQUEST_UNITS)
        with pytest.raises(outcome):
            await asyncio.wait_for(resilient.fetch("{ a }", {}, Caller(), mutation=False), 0.2)
