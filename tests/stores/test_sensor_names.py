"""Tests the limit on the number of measurement names that a station may use."""

import asyncio

import pytest

from core.clock import HOUR
from stores.stations.sensor_names import TooManyNamesError, claim, claim_each, release_unused


def names(start, stop):
    return [f"custom.n{number}" for number in range(start, stop)]


async def test_a_claim_beyond_the_limit_names_the_excess_and_records_nothing(connections):
    write = connections.database.write
    await write(claim, "mast", names(0, 255), 0)

    with pytest.raises(TooManyNamesError, match=r"^co2 and 1 more would exceed the limit of 256 "):
        await write(claim, "mast", ["pm1", "custom.n3", "co2", "leak"], 0)

    claims = [("mast", ["leak"]), ("mast", ["pm1"]), ("mast", names(0, 255)), ("roof", ["pm1"])]
    assert await write(claim_each, claims, 0) == [[], ["pm1"], [], []]


async def test_concurrent_claims_share_the_limit(connections):
    claims = [[("mast", names(start, start + 100))] for start in range(0, 600, 100)]

    excesses = await asyncio.gather(*(connections.database.write(claim_each, batch, 0) for batch in claims))

    assert excesses.count([[]]) == 2


async def test_only_unused_names_that_no_process_may_have_cached_are_released(connections):
    write = connections.database.write
    await write(claim, "mast", names(0, 256), 0)
    await write(claim, "mast", ["custom.n0"], HOUR)

    await write(release_unused, "mast", names(2, 256), HOUR + 1)

    assert await write(claim_each, [("mast", ["custom.n0", "pm1", "co2"])], HOUR + 1) == [["co2"]]
