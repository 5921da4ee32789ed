"""Tests official warnings at points, and the rechecks of single locations."""

import asyncio

import pytest

from core.clock import DAY
from stores.alerts import zones
from stores.locations import points
from tests.support.fixtures import embedded_only, eventually, running
from tests.support.official_warnings import END, NOW, cap, nws
from workers import warnings
from workers.warnings import rechecks, reconciliation

TRIANGLE = "<polygon>0,0 0,2 2,0 0,0</polygon>"
INSIDE, ALSO_INSIDE, IN_BOUNDS, FAR = "geo:0.50,0.50", "geo:0.00,2.00", "geo:1.90,1.90", "geo:5.00,5.00"


async def use(world, *ids):
    world.ids.update(ids)
    await world.database.write(points.mark_used, map(points.parse_id, ids), NOW)


async def awaiting(world):
    return await world.database.read(points.awaiting_warnings, world.ids)


@pytest.fixture
def whole_matches(monkeypatch):
    """Lists each match of a whole warning. The event in it must be set for the match to return its result."""
    matches, covered = [], reconciliation.covered_locations

    async def match(database, active):
        found = await covered(database, active)
        matches.append(asyncio.Event())
        await matches[-1].wait()
        return found

    monkeypatch.setattr(reconciliation, "covered_locations", match)
    return matches


async def test_points_in_use_get_warnings_by_polygon_circle_and_zone(world):
    across = ["geo:10.00,180.00", "geo:10.00,-179.80"]
    await use(world, INSIDE, IN_BOUNDS, FAR, *across)
    await world.database.write(zones.put, FAR, zones.NWS, ["MOZ001"])

    alerted = await world.ingest(
        cap("a", TRIANGLE) + cap("b", "<circle>10,179.9 50</circle>") + nws("c", "MOZ001")
    )

    assert set(alerted) == {INSIDE, FAR, *across}
    assert await world.at(END) == {}


@embedded_only
async def test_a_new_point_is_matched_alone_against_the_warnings_that_may_cover_it(world, monkeypatch):
    await world.ingest(cap("a", TRIANGLE) + cap("b", "<circle>10,179.9 50</circle>"))
    monkeypatch.delattr(reconciliation, "covered_locations")

    await use(world, INSIDE, IN_BOUNDS, FAR, "geo:10.00,-179.80")
    assert await awaiting(world) == world.ids - {FAR}
    assert set(await world.at(NOW)) == {INSIDE, "geo:10.00,-179.80"}

    monkeypatch.undo()
    await use(world, INSIDE)
    assert await awaiting(world) == set()
    assert await world.at(END) == {}
    assert await world.alert_changes(INSIDE) == ["RAISED", "EXPIRED"]


@embedded_only
async def test_a_warning_that_has_ended_keeps_no_location_waiting(world):
    await world.ingest(cap("a", TRIANGLE) + nws("b", "MOZ001"))
    await world.at(END)
    await use(world, INSIDE)
    await world.database.write(zones.put, INSIDE, zones.NWS, ["MOZ001"])
    assert await awaiting(world) == set()


@embedded_only
async def test_a_new_point_gets_no_alert_in_a_zone_where_the_warning_was_cancelled(world):
    square = [[[0, 0], [2, 0], [2, 2], [0, 2], [0, 0]]]
    await world.ingest(nws("a", "MOC001 MOC002", vtec="NEW", rings=square))
    await world.ingest(nws("b", "MOC001", minute=1, kind="Cancel", vtec="CAN"))
    await use(world, INSIDE, IN_BOUNDS)
    await world.database.write(zones.put, INSIDE, zones.NWS, ["MOC001"])
    await world.database.write(zones.put, IN_BOUNDS, zones.NWS, ["MOC002"])
    assert set(await world.at(NOW)) == {IN_BOUNDS}


async def test_points_and_zones_that_arrive_while_a_warning_is_matched_neither_restart_it_nor_miss_it(
    world, whole_matches
):
    await use(world, INSIDE)
    ingesting = asyncio.create_task(world.ingest(cap("a", TRIANGLE) + nws("b", "MOZ001")))
    await eventually(lambda: len(whole_matches) == 2)

    await use(world, ALSO_INSIDE, FAR)
    await world.database.write(zones.put, FAR, zones.NWS, ["MOZ001"])
    await rechecks.recheck_queued(world.connections, NOW)
    assert await awaiting(world) == {ALSO_INSIDE, FAR}
    for match in whole_matches:
        match.set()

    assert set(await ingesting) == {INSIDE, ALSO_INSIDE, FAR}
    assert [await world.alert_changes(id) for id in world.ids] == [["RAISED"]] * 3
    assert len(whole_matches) == 2


@pytest.fixture
def during_recheck(monkeypatch):
    """Returns a list of coroutines, one of which runs each time a recheck has read its data."""
    interruptions, covered = [], rechecks._covered_among

    async def match(*arguments):
        if interruptions:
            await interruptions.pop()
        return await covered(*arguments)

    monkeypatch.setattr(rechecks, "_covered_among", match)
    return interruptions


async def test_a_cancellation_during_a_recheck_leaves_no_alert(world, during_recheck):
    await world.ingest(cap("a", TRIANGLE))
    await use(world, INSIDE)
    during_recheck.append(world.ingest(cap("b", "", minute=1, kind="Cancel", refs=["a"])))
    assert await world.at(NOW) == {}
    assert await awaiting(world) == set()


async def test_zones_that_change_during_a_recheck_are_checked_again(world, during_recheck):
    await world.ingest(nws("a", "MOZ001"))
    await world.add(home="MOZ001")
    during_recheck.append(world.database.write(zones.put, "home", zones.OPERATOR, []))
    await world.at(NOW)
    assert await awaiting(world) == {"home"}
    assert await world.at(NOW) == {}


@embedded_only
async def test_a_recheck_that_fails_holds_up_no_other_and_is_retried(world, during_recheck):
    async def fail():
        raise ZeroDivisionError

    await world.ingest(cap("a", TRIANGLE) + cap("b", "<circle>5,5 10</circle>"))
    await use(world, INSIDE, FAR)
    during_recheck.append(fail())
    assert len(await world.at(NOW)) == 1
    assert set(await world.at(NOW)) == {INSIDE, FAR}


@embedded_only
async def test_a_warning_that_is_deleted_takes_its_rechecks_with_it(world):
    await world.ingest(cap("a", TRIANGLE))
    await use(world, INSIDE)
    await world.at(END + 8 * DAY)
    assert await awaiting(world) == set()


@embedded_only
async def test_the_polling_job_serves_points_from_before_and_after_its_start(world, connections):
    async def are_all_alerted():
        return set(await world.in_force()) == world.ids

    await world.ingest(cap("a", TRIANGLE))
    await use(world, INSIDE)
    async with running(
        connections, *(task for task in warnings.tasks(connections) if task.name == rechecks.NAME)
    ):
        await eventually(are_all_alerted)
        await use(world, ALSO_INSIDE)
        await eventually(are_all_alerted)
