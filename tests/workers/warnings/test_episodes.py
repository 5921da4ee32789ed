from itertools import permutations

import pytest

from core.clock import DAY
from core.weather.warnings.bulletins import to_messages
from stores.alerts import warnings as stored
from stores.alerts import zones
from tests.support.fixtures import embedded_only, eventually, running
from tests.support.official_warnings import END, NOW, cap, nws
from workers import warnings

BOTH = "MOZ001 MOC001"
SQUARE = "<polygon>0,0 0,4 4,4 4,0 0,0</polygon>"
HOLE = "<geocode><valueName>EXCLUDE_POLYGON</valueName><value>1,1 1,2 2,2 2,1</value></geocode>"


async def test_a_warning_raises_an_alert_that_its_update_changes_and_its_cancellation_ends(world):
    await world.add(home=BOTH, next_door="MOZ001", away="MOZ002")
    first = await world.ingest(nws("a", BOTH))
    second = await world.ingest(nws("b", BOTH, 1, "Update", ["a"]))
    assert await world.ingest(nws("c", BOTH, 2, "Cancel", ["b"])) == {}

    [raised], [updated], [neighbour] = first["home"], second["home"], first["next_door"]
    assert set(first) == set(second) == {"home", "next_door"}
    assert (updated.id, updated.headline) == (raised.id, "b")
    assert neighbour.episode_id == raised.episode_id
    assert neighbour.id != raised.id
    assert await world.alert_changes("home") == ["RAISED", "UPDATED", "CANCELLED"]


@embedded_only
@pytest.mark.parametrize(("last", "left"), [("Cancel", []), ("Update", ["c"])])
async def test_order_and_repeats_do_not_matter(world, last, left):
    for number, order in enumerate(permutations(range(3))):
        zone, (a, b, c) = f"Z{number}", (f"{name}{number}" for name in "abc")
        await world.add(**{zone: zone})
        chain = [nws(a, zone), nws(b, zone, 1, "Update", [a]), nws(c, zone, 2, last, [b])]
        for index in order:
            alerts_by_location = await world.ingest(chain[index])
        story = await world.alert_changes(zone)
        assert [alert.headline[0] for alert in alerts_by_location.get(zone, [])] == left
        for index in order:
            await world.ingest(chain[index])
        assert await world.alert_changes(zone) == story


@embedded_only
async def test_an_update_moves_the_area(world):
    await world.add(left=(1, 1), middle=(3, 3), right=(5, 5))
    await world.ingest(cap("a", SQUARE))
    await world.ingest(cap("b", "<polygon>2,2 2,6 6,6 6,2 2,2</polygon>", 1, "Update", ["a"]))
    stories = [await world.alert_changes(id) for id in ("left", "middle", "right")]
    assert stories == [["RAISED", "CANCELLED"], ["RAISED", "UPDATED"], ["RAISED"]]
    assert await world.ingest(cap("c", "", 2, "Cancel", ["a"])) == {}


@embedded_only
@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ({"vtec": "CAN"}, "CANCELLED"),
        ({"vtec": "UPG"}, "CANCELLED"),
        ({"vtec": "EXP"}, "EXPIRED"),
        ({"kind": "Cancel", "refs": ["a"]}, "CANCELLED"),
    ],
)
async def test_a_partial_cancellation_ends_only_its_zones(world, how, reason):
    await world.add(one="MOZ001", two="MOZ002")
    await world.ingest(nws("a", "MOZ001 MOZ002", vtec="NEW"))
    await world.ingest(nws("b", "MOZ001", 1, **how))
    assert [await world.alert_changes("one"), await world.alert_changes("two")] == [
        ["RAISED", reason],
        ["RAISED"],
    ]


@embedded_only
async def test_splitting_a_warning_in_two_ends_none_of_its_alerts(world):
    await world.add(one="MOZ001", two="MOZ002")
    await world.ingest(nws("a", "MOZ001 MOZ002", vtec="NEW"))
    await world.ingest(
        nws("b", "MOZ001", 1, "Update", ["a"], "CON") + nws("c", "MOZ002", 1, "Update", ["a"], "CON")
    )
    assert await world.alert_changes("one") == await world.alert_changes("two") == ["RAISED", "UPDATED"]


async def test_a_warning_expires_at_its_end_and_is_later_deleted(world):
    await world.add(home=BOTH)
    await world.ingest(nws("a", BOTH) + nws("b", BOTH, ends=None))
    assert [alert.headline for alert in (await world.at(END - 1))["home"]] == ["a"]
    assert await world.at(END) == {}
    assert await world.alert_changes("home") == ["RAISED", "RAISED", "EXPIRED", "EXPIRED"]
    await world.at(END + 7 * DAY)
    assert await world.database.read(stored.due, END + 999 * DAY) == []


@embedded_only
async def test_drills_and_expired_warnings_raise_nothing(world):
    await world.add(home=(1, 1, "MOZ001"))
    await world.ingest(nws("a", BOTH, status="Test") + cap("b", SQUARE, status="Exercise"))
    await world.ingest(nws("c", BOTH), END)
    assert await world.alert_changes("home") == []


async def test_zones_and_locations_added_after_a_warning_are_matched_to_it(world):
    await world.ingest(nws("a", BOTH) + cap("b", SQUARE))
    await world.add(zoned="MOZ001", inside=(1, 1), outside=(5, 5))
    assert set(await world.at(NOW)) == {"zoned", "inside"}
    await world.database.write(zones.put, "zoned", zones.OPERATOR, [])
    assert set(await world.at(NOW)) == {"inside"}


@embedded_only
@pytest.mark.parametrize(
    ("parsed", "inside", "outside"),
    [
        (
            cap("a", "<circle>0,179.9 50</circle>"),
            [(0, -179.7), (0.44, 179.9)],
            [(0.46, 179.9), (0.4, 179.5)],
        ),
        (
            cap("a", "<polygon>0,179 0,-179 2,-179 2,179 0,179</polygon>"),
            [(1, 179.5), (1, -179.5), (1, 180), (1, -180)],
            [(1, 0), (1, -178)],
        ),
        (
            cap(
                "a",
                SQUARE + HOLE,
            ),
            [(3, 3), (0, 2)],
            [(1.5, 1.5)],
        ),
        (
            nws("a", BOTH, rings=[[[0, 0], [8, 0], [8, 4], [0, 4]], [[1, 1], [2, 1], [2, 2], [1, 2]]]),
            [(3, 7)],
            [(1.5, 1.5), (7, 3, "MOC001")],
        ),
    ],
    ids=["circle", "antimeridian", "hole", "geojson"],
)
async def test_a_shape_covers_what_lies_in_it(world, parsed, inside, outside):
    await world.add(**{f"p{number}": point for number, point in enumerate(inside + outside)})
    assert set(await world.ingest(parsed)) == {f"p{number}" for number in range(len(inside))}


async def test_two_workers_raise_each_of_many_alerts_once(world, connections):
    await world.add(**{f"p{number}": (1, number / 100) for number in range(250)})
    async with running(connections, warnings), running(connections, warnings):
        await connections.log.append(to_messages([cap("a", SQUARE)[0].bulletin]), 30)

        async def all_raised():
            return len(await world.in_force()) == 250

        await eventually(all_raised, 60)
    assert await world.alert_changes("p0") == await world.alert_changes("p249") == ["RAISED"]
