"""Tests the alerts that watched areas get for storms, which the real detector raises from readings."""

import asyncio

import pytest
from msgspec.structs import replace

from core.clock import MINUTE
from stores import alerts
from stores.alerts import area_storms, cursors, zones
from tests.support.fixtures import embedded_only, eventually, running
from tests.support.official_warnings import NOW, nws
from tests.support.watched_areas import box, polygon
from workers import warnings
from workers.warnings import area_reader
from workers.warnings.area_matcher import AreaMatcher
from workers.warnings.area_storms import StormMatcher

COUNTY = polygon(box(10, 10, 12, 12))


async def calm_down(world, location, minute):
    for time in (minute, minute + 30):
        await world.measure(location, time, wind_gust=2, pressure=1013)


async def active(world):
    return await world.database.read(alerts.active_of_user, "ann")


async def test_an_area_has_one_alert_for_each_kind_until_the_last_station_is_calm(world):
    await world.add(bay=(10.5, 10.5, "FORECAST:MOZ001"), border=(12, 11, "MOZ001"), far=(20, 20, "MOZ002"))
    await world.watch(county=COUNTY, zone=["moz001"], elsewhere=(30, 30, 100), fire=["FIRE:MOZ003"])
    await world.at()
    for location in ("bay", "border", "far"):
        await world.measure(location, 0, wind_gust=40, pressure=1013)
        assert await world.at() == {"county", "zone"}
    await world.measure("border", 1, wind_gust=40, pressure=1009)
    await calm_down(world, "bay", 2)
    await world.at()
    assert {(alert.kind, alert.source, alert.location) for alert in await active(world)} == {
        ("HIGH_WIND", "border-station", ""),
        ("PRESSURE_DROP", "border-station", ""),
    }

    await calm_down(world, "border", 3)

    assert await world.at() == set()
    for name in ("county", "zone"):
        assert await world.area_changes(name) == ["RAISED", "RAISED", "CLEARED", "CLEARED"]


@embedded_only
@pytest.mark.parametrize("is_area_first", [True, False])
async def test_a_storm_that_is_only_copied_to_a_town_in_the_area_raises_nothing(world, is_area_first):
    await world.add(outside=(11, 9.98), town=(11, 10.02, "Z1"))
    if not is_area_first:
        await world.measure("outside", 0, wind_gust=40)
    await world.watch(county=COUNTY, zone=["Z1"], station=(11, 9.98, 1))
    await world.at()
    await world.measure("outside", 1, wind_gust=40)

    assert await world.at() == {"station"}
    assert set(await world.in_force()) == {"outside", "town"}


@embedded_only
async def test_the_alert_has_the_worst_severity_and_starts_at_the_areas_minimum(world):
    await world.add(bay=(10.5, 10.5), hill=(11.5, 11.5))
    await world.watch(county=COUNTY)
    await world.watch(min_severity="SEVERE", picky=COUNTY)
    await world.at()
    for minute, at_bay, at_hill in ((0, 1013, 1013), (1, 1009, 1013), (2, 1009, 1006), (3, 1009, 1009)):
        await world.measure("bay", minute, pressure=at_bay)
        await world.measure("hill", minute, pressure=at_hill)
        await world.at()

    events = [(e.alert.owner.origin_name, e.change, e.alert.severity) for e in await world.private_events()]
    assert sorted(events, key=lambda event: event[0]) == [
        ("county", "RAISED", "MODERATE"),
        ("county", "UPDATED", "SEVERE"),
        ("county", "UPDATED", "MODERATE"),
        ("picky", "RAISED", "SEVERE"),
        ("picky", "UPDATED", "MODERATE"),
    ]


@embedded_only
@pytest.mark.parametrize(
    ("field", "values", "peak"),
    [("wind_gust", (5, 31, 45), "Gusts reached 45.0"), ("pressure", (1013, 1009.5, 1008), "fell 5.0")],
)
async def test_the_alert_shows_the_highest_peak_of_its_stations_without_an_event(world, field, values, peak):
    await world.add(bay=(10.5, 10.5), hill=(11.5, 11.5))
    await world.watch(county=COUNTY)
    calm, first, higher = values
    for minute, readings in enumerate([(calm, calm), (first, calm), (first, higher)]):
        for location, value in zip(("bay", "hill"), readings, strict=True):
            await world.measure(location, minute, **{field: value})
        await world.at()

    [alert] = await active(world)
    assert peak in alert.headline
    assert alert.source == "hill-station"
    assert await world.area_changes("county") == ["RAISED"]


@embedded_only
async def test_a_storm_during_an_outage_reaches_only_the_areas_that_existed_then(world):
    await world.add(bay=(11, 11))
    await world.watch(old=COUNTY)
    await world.at()
    await world.measure("bay", 0, wind_gust=40)
    await world.watch(during=COUNTY)
    await calm_down(world, "bay", 1)
    await world.watch(after=COUNTY)
    await world.at()

    assert await world.area_changes("old") == await world.area_changes("during") == ["RAISED", "CLEARED"]
    assert await world.area_changes("after") == []


@embedded_only
async def test_alerts_end_even_if_the_events_were_deleted_before_the_worker_read_them(world):
    await world.add(bay=(11, 11), hill=(30, 30))
    await world.watch(county=COUNTY, other=(30, 30, 5))
    await world.measure("bay", 0, wind_gust=40)
    await world.at()
    await calm_down(world, "bay", 1)
    await world.measure("hill", 0, wind_gust=40)
    await world.database.write(cursors.trim, 2**62, 100)

    assert await world.at() == {"other"}
    assert await world.area_changes("county") == ["CLEARED"]


@embedded_only
async def test_storms_from_before_a_time_without_areas_are_forgotten(world):
    await world.add(bay=(11, 11))
    await world.watch(first=COUNTY)
    await world.measure("bay", 0, wind_gust=40)
    await world.at()
    await world.unwatch("first")
    assert await active(world) == []
    await calm_down(world, "bay", 1)
    await world.watch(second=COUNTY)
    await world.at()

    assert (await world.area_changes("first"), await world.area_changes("second")) == (["RAISED"], [])


@embedded_only
async def test_a_station_joins_and_leaves_a_zone_area_with_its_zones(world):
    await world.add(bay=(11, 11))
    await world.watch(zone=["FIRE:COZ220"])
    await world.measure("bay", 0, wind_gust=40)
    for codes, expected in ((["FORECAST:COZ220"], set()), (["COZ220"], {"zone"}), ([], set())):
        await world.database.write(zones.put, "bay", zones.OPERATOR, codes)
        assert await world.at() == expected
    assert await world.area_changes("zone") == ["RAISED", "CANCELLED"]


@embedded_only
async def test_the_headline_follows_the_storms_without_another_notice(world):
    await world.add(bay=(11, 11))
    await world.watch(county=COUNTY)
    await world.measure("bay", 0, wind_gust=40)
    await world.at()
    [storm] = (await world.in_force())["bay"]
    await world.database.write(alerts.revise, [replace(storm, headline="Gusts reached 50 m/s.")])
    await world.at(NOW + MINUTE)

    assert [alert.headline for alert in await active(world)] == ["Gusts reached 50 m/s."]
    assert await world.area_changes("county") == ["RAISED"]


async def test_two_workers_alert_each_area_once_after_a_crash_and_skip_a_deleted_one(world, monkeypatch):
    monkeypatch.setattr(area_reader, "AREAS_PER_BATCH", 2)
    await world.add(bay=(11, 11))
    await world.watch(**{f"area{number}": (11, 11, 5) for number in range(6)})
    await world.at()
    await world.measure("bay", 0, wind_gust=40)
    update, storms_in, writes, deleted = area_storms.update_alerts, StormMatcher.storms_in, [], []

    def crash_in_the_second_write(*arguments):
        writes.append(update(*arguments))
        if len(writes) == 2:
            raise ZeroDivisionError

    async def match_and_delete(self, batch, shapes):
        if not deleted:
            deleted.append(batch[0].name)
            await world.unwatch(batch[0].name)
        return await storms_in(self, batch, shapes)

    monkeypatch.setattr(area_storms, "update_alerts", crash_in_the_second_write)
    monkeypatch.setattr(StormMatcher, "storms_in", match_and_delete)
    with pytest.raises(ZeroDivisionError):
        await world.at()
    await calm_down(world, "bay", 1)
    await asyncio.gather(*(AreaMatcher(world.connections).catch_up(NOW) for _ in range(2)))

    for name in world.area_ids:
        assert await world.area_changes(name) == ([] if name in deleted else ["RAISED", "CLEARED"])


@embedded_only
async def test_the_running_worker_gives_a_new_area_the_active_warnings_and_storms(world, connections):
    await world.add(bay=(11, 11))
    await world.ingest(nws("a", "", rings=[box(11.5, 11.5, 13, 13)]))
    await world.measure("bay", 0, wind_gust=40)

    async def has_both():
        return [alert.kind for alert in await active(world)] == ["HIGH_WIND", "OFFICIAL"]

    async with running(connections, warnings):
        await world.watch(county=COUNTY)
        await eventually(has_both)
