import re
from itertools import permutations

import pytest
from sqlalchemy import func, select

from core.clock import DAY, HOUR, rfc3339
from ingest.parsers.cap import read_cap
from stores.alerts import all_clears, warnings
from tests.support.external_data import shared_path
from tests.support.fixtures import embedded_only
from tests.support.meteoalarm import area, info, parsed
from tests.support.official_warnings import NOW, cap

NORTH, SOUTH = (f"<polygon>{y},0 {y},1 {y + 1},1 {y + 1},0 {y},0</polygon>" for y in (50, 40))


async def count(world, table):
    return await world.database.read(lambda c: c.scalar(select(func.count()).select_from(table)))


@embedded_only
async def test_the_green_sample_raises_nothing(world):
    body = shared_path("weather/exports/meteoalarm-green.xml").read_text()
    body = re.sub("<expires>[^<]*", f"<expires>{rfc3339(NOW + DAY)}", body)
    await world.add(ghent="BE23")
    assert await world.ingest(read_cap(body.encode(), ["en"])) == {}


@pytest.mark.parametrize("refs", [(), ("w",)])
async def test_a_green_message_ends_the_warning_in_its_own_zones(world, refs):
    await world.add(a="A", b="B", c="C")
    assert (await world.ingest(parsed("w", info("yellow", "A B")))).keys() == {"a", "b"}
    assert (await world.ingest(parsed("g", info("green", "A C"), minute=5, refs=refs))).keys() == {"b"}
    assert await world.ingest(parsed("g2", info("green", "B"), minute=6, refs=refs)) == {}
    assert [await world.alert_changes(id) for id in "abc"] == [["RAISED", "CANCELLED"]] * 2 + [[]]


@embedded_only
async def test_the_order_of_arrival_does_not_matter(world):
    for run, order in enumerate(permutations(range(3))):
        a, b = f"A{run}", f"B{run}"
        await world.add(**{a: a, b: b})
        messages = [
            parsed(f"old{run}", info("yellow", f"{a} {b}")),
            parsed(f"green{run}", info("green", f"{a} {b}"), minute=1),
            parsed(f"new{run}", info("red", b), minute=2),
        ]
        for index in order * 2:
            active = await world.ingest(messages[index])
        assert (a in active, [alert.headline for alert in active[b]]) == (False, ["red"])
        if order.index(1) < order.index(0):
            assert await world.alert_changes(a) == []


@embedded_only
async def test_a_green_message_spares_other_types_senders_and_days(world):
    await world.add(today="A", tomorrow="B")
    await world.ingest(parsed("w", info("yellow", "A")) + parsed("w2", info("yellow", "B", (20, 30))))
    for green in (
        parsed("type", info("green", "A B", awareness_type="1; Wind"), minute=5, refs=["w"]),
        parsed("sender", info("green", "A B", (-1, 40)), minute=5, sender="neighbour"),
        parsed("earlier", info("green", "A B", (-2, 40)), minute=-5),
        parsed("same time", info("green", "A B", (-2, 40))),
        parsed("between", info("green", "A B", (6, 20)), minute=5),
        parsed("pause", info("green", "A", (1, 2)), minute=5),
        parsed("today", info("green", "B", (-1, 22)), minute=5),
        parsed("empty", info("green", "A B", (2, 2)), minute=5),
    ):
        assert (await world.ingest(green)).keys() == {"today", "tomorrow"}, green[0].bulletin.id
    assert (await world.at(NOW + 3 * HOUR)).keys() == {"today", "tomorrow"}


@embedded_only
async def test_a_green_message_for_later_ends_the_warning_then(world):
    await world.add(a="A")
    await world.ingest(parsed("w", info("yellow", "A", awareness_type="3; thunderstorm")))
    assert await world.ingest(parsed("g", info("green", "A", (2, 12)), minute=5))
    assert await world.at(NOW + 2 * HOUR - 1)
    assert await world.at(NOW + 2 * HOUR) == {}


@embedded_only
async def test_a_marker_with_an_empty_period_ends_only_the_warning_that_it_references(world):
    await world.add(a="A", b="B")
    await world.ingest(parsed("w", info("yellow", "A B")))
    await world.ingest(parsed("update", info("red", "A"), minute=5, refs=["w"]))
    active = await world.ingest(parsed("marker", info("yellow", "A B", (5, 5)), minute=6, refs=["w"]))
    assert {id: [alert.severity for alert in alerts] for id, alerts in active.items()} == {"a": ["EXTREME"]}


@embedded_only
@pytest.mark.parametrize("codes", [("N", "S"), ("", "")])
async def test_a_green_message_removes_the_polygon_of_its_area(world, codes):
    await world.add(north=(50.5, 0.5), south=(40.5, 0.5))
    north, south = area("North", codes[0], shape=NORTH), area("South", codes[1], shape=SOUTH)
    await world.ingest(parsed("w", info("yellow", north + south)))
    assert (await world.ingest(parsed("g", info("green", north), minute=5))).keys() == {"south"}


@embedded_only
async def test_a_green_update_ends_a_referenced_warning_that_has_no_awareness_type(world):
    await world.add(north=(50.5, 0.5))
    assert await world.ingest(cap("w", NORTH))
    assert await world.ingest(parsed("g", info("green", "N"), minute=5, refs=["w"])) == {}


@embedded_only
async def test_one_message_may_be_green_in_one_zone_and_red_in_another(world):
    await world.add(a="A", b="B")
    await world.ingest(parsed("w", info("yellow", "A")))
    assert (await world.ingest(parsed("m", info("green", "A"), info("red", "B"), minute=5))).keys() == {"b"}


@embedded_only
async def test_green_messages_are_deleted_and_the_warning_that_they_ended_stays_ended(world):
    await world.add(a="A", b="B")
    await world.ingest(parsed("w", info("yellow", "A B", (-1, 300))))
    await world.ingest(parsed("g", info("green", "A X Y"), minute=5))
    later = NOW + 8 * DAY
    await world.ingest(parsed("g2", info("green", "Z"), minute=6), later)
    assert (await count(world, all_clears.all_clears), await count(world, warnings.episodes)) == (1, 1)
    await world.add(new="A")
    assert (await world.at(later)).keys() == {"b"}


@pytest.mark.parametrize("order", [1, -1])
async def test_a_reissue_without_references_continues_the_alert(world, order):
    await world.add(a="A", b="B", c="C")
    messages = [parsed("w", info("yellow", "A B")), parsed("again", info("red", "B C", (0, 12)), minute=5)]
    for message in messages[::order]:
        active = await world.ingest(message)
    shown = {id: [alert.headline for alert in alerts] for id, alerts in active.items()}
    assert shown == {"a": ["yellow"], "b": ["red"], "c": ["red"]}
    assert (await world.at(NOW + 6 * HOUR)).keys() == {"b", "c"}
    assert await world.alert_changes("a") == ["RAISED", "EXPIRED"]
    assert await world.alert_changes("b") == (["RAISED", "UPDATED"] if order == 1 else ["RAISED"])


@embedded_only
async def test_a_short_warning_within_a_longer_one_does_not_end_it(world):
    await world.add(a="A")
    await world.ingest(parsed("long", info("yellow", "A")))
    await world.ingest(parsed("short", info("red", "A", (0, 2)), minute=5))
    assert [alert.headline for alert in (await world.at(NOW + 2 * HOUR))["a"]] == ["yellow"]
    assert await world.alert_changes("a") == ["RAISED", "UPDATED", "UPDATED"]


@embedded_only
async def test_another_type_sender_day_or_chain_of_references_is_not_a_reissue(world):
    await world.add(a="A")
    warnings = (
        parsed("w", info("yellow", "A")),
        parsed("type", info("yellow", "A", awareness_type="1; Wind"), minute=1),
        parsed("sender", info("yellow", "A"), minute=2, sender="neighbour"),
        parsed("tomorrow", info("yellow", "A", (6, 30)), minute=3),
        parsed("update", info("yellow", "A"), minute=4, refs=["unseen"]),
        parsed("mixed", info("yellow", "A"), info("red", "A", awareness_type="1; Wind"), minute=5),
    )
    for number, warning in enumerate(warnings, 1):
        assert len((await world.ingest(warning))["a"]) == number
