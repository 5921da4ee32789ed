"""Tests which watched areas an official warning reaches, and the life of their alerts."""

import asyncio

import pytest
import shapely
from msgspec.structs import replace
from sqlalchemy import select

from core.database.base import metadata
from core.weather.alerts import Owner
from stores import alerts
from stores.alerts import areas, zones
from stores.users import accounts
from tests.support import meteoalarm
from tests.support.fixtures import embedded_only
from tests.support.meteoalarm import area, parsed
from tests.support.official_warnings import END, NOW, cap, nws
from tests.support.watched_areas import AreasHarness, box, polygon
from tests.workers.warnings.test_canada import CITY, COUNTY, info, strip
from workers.warnings import area_reader, reconciliation
from workers.warnings.area_coverage import AreaCoverage

SQUARE = [box(10, 10, 12, 12)]
in_both_orders = pytest.mark.parametrize("is_area_first", [True, False])


async def reached(world, is_area_first, warnings, **definitions):
    if is_area_first:
        await world.watch(**definitions)
        await world.at()
        return await world.ingest(warnings)
    await world.ingest(warnings)
    await world.watch(**definitions)
    return await world.at()


@embedded_only
@in_both_orders
async def test_a_warning_reaches_the_shapes_that_it_overlaps_without_any_town(world, is_area_first):
    found = await reached(
        world,
        is_area_first,
        nws("a", "", rings=[box(10, 10, 12, 12), box(11.4, 11.4, 11.8, 11.8)])
        + nws("b", "", rings=[[[30.000004, 0], [32, 2.000004], [30, 2], [30.000004, 0]]])
        + cap("c", "<circle>-17,-179.9 30</circle>")
        + cap("d", "<circle>89.9,0 50</circle>"),
        around=polygon(box(0, 5, 20, 20)),
        within=polygon(box(10.1, 10.1, 10.101, 10.101)),
        crossing=polygon(box(9, 10.5, 13, 10.6)),
        circle=(11, 9.9, 11.1),
        fiji=polygon(box(179, -18, 179.9, -16)),
        across=polygon(box(179.5, -18, -179.95, -16)),
        pole=(89.8, 170, 5),
        no_border=polygon(box(12, 10, 13, 12)),
        no_slanted_border=polygon([[30.000004, 0], [32, 0], [32, 2.000004]]),
        no_corner=polygon(box(9, 9, 10, 10)),
        no_hole_around=polygon(box(0, 5, 20, 20), box(9, 9, 13, 13)),
        no_in_hole=(11.6, 11.6, 10),
        no_circle=(11, 9.9, 10.8),
        no_other_side=polygon(box(-179, -18, -170, -16)),
    )
    assert found == {name for name in world.area_ids if not name.startswith("no_")}


@embedded_only
@in_both_orders
async def test_zones_reach_areas_by_code_and_through_the_locations_that_have_them(world, is_area_first):
    await world.add(town=(37, -93, "FORECAST:MOZ090", "MOC043"), village=(11, 11, "XX1"))
    same = {"geocode": {"UGC": ["MOZ090"], "SAME": ["029077"]}}
    found = await reached(
        world,
        is_area_first,
        nws("wind", "", **same) + nws("tornado", "KSC001", rings=SQUARE),
        bare=["moz090 "],
        forecast=["forecast:MOZ090"],
        county_by_same_code=["MOC077"],
        county_of_the_town=["MOC043"],
        around_the_town=(37, -93, 1),
        touched=["KSC001", "KSC003"],
        zone_of_the_village=["XX1"],
        no_fire=["FIRE:MOZ090"],
        no_other=["KSC003"],
        no_beside_the_town=(37.1, -93, 1),
    )
    assert found == {name for name in world.area_ids if not name.startswith("no_")}
    assert await world.database.read(areas.watched_zones, ["KSC003", "KSC005"]) == {"KSC003"}


async def test_an_area_has_one_alert_that_follows_the_warning_whatever_its_towns(world):
    await world.add(a=(10.5, 10.5), b=(11, 11))
    await world.watch(county=polygon(box(10, 10, 11.5, 11.5)), left_out=(11.9, 11.9, 1), zone=["MOC001"])
    await world.ingest(nws("a", "MOC001", rings=SQUARE))
    await world.ingest(nws("b", "MOC001", minute=1, kind="Update", refs=["a"], rings=[box(10, 10, 11, 11)]))
    await world.at(END)

    assert await world.area_changes("county") == await world.alert_changes("a")
    assert await world.area_changes("county") == ["RAISED", "UPDATED", "EXPIRED"]
    assert await world.area_changes("zone") == ["RAISED", "UPDATED", "EXPIRED"]
    assert await world.area_changes("left_out") == ["RAISED", "CANCELLED"]
    county = [e.alert for e in await world.private_events() if e.alert.owner.origin_name == "county"]
    assert len({alert.id for alert in county}) == 1
    assert county[0].owner == Owner("ann", world.area_ids["county"], "county", "Africa/Lagos")


@embedded_only
async def test_a_cancellation_for_some_zones_leaves_the_areas_in_the_others(world):
    await world.add(west=(11, 10.5, "MOC001"), east=(11, 11.5, "MOC003"))
    await world.watch(one=["MOC001"], both=["MOC001", "MOC003"], west=(11, 10.5, 5), wide=polygon(*SQUARE))
    await world.ingest(nws("a", "MOC001 MOC003", vtec="NEW", rings=SQUARE))
    assert await world.ingest(nws("b", "MOC001", minute=1, kind="Cancel", vtec="CAN")) == {"both", "wide"}
    assert await world.area_changes("both") == ["RAISED"]


async def headlines(world):
    active = await world.database.read(alerts.active_of_user, "ann")
    return sorted((alert.owner.origin_name, alert.headline) for alert in active)


@embedded_only
@in_both_orders
async def test_a_zone_beside_a_polygon_gets_that_polygons_hazard(world, is_area_first):
    milder = "</info><info><event>Breeze</event><severity>Minor</severity>"
    areas = area("One", "B1", shape=strip(0, 1)) + milder + area("Two", "B2", shape=strip(5, 6))
    warning = parsed("a", f"<info><event>Gale</event><severity>Severe</severity>{areas}</info>")
    await reached(world, is_area_first, warning, one=["B1"], two=["B2"])
    assert await headlines(world) == [("one", "Gale"), ("two", "Breeze")]


@embedded_only
async def test_a_canadian_zone_that_is_listed_as_ended_loses_its_alert(world):
    await world.watch(city=["065100"], county=["065200"])
    assert await world.ingest(parsed("1", info(CITY, COUNTY))) == {"city", "county"}
    partly = parsed("2", info(CITY, status="ended"), info(COUNTY), minute=1, refs=["1"])
    assert await world.ingest(partly) == {"county"}


@embedded_only
async def test_a_bulletin_stored_without_touched_zones_reaches_the_zones_that_it_lists(world):
    [warning] = nws("a", "MOC001", rings=SQUARE)
    hazards = (replace(warning.bulletin.hazards[0], touched_zones=None),)
    stored = warning._replace(bulletin=replace(warning.bulletin, hazards=hazards))
    assert await reached(world, False, [stored], county=["MOC001"]) == {"county"}


@embedded_only
async def test_the_map_shows_the_rest_of_a_warning_that_is_cleared_in_one_area(world):
    west, east = area("West", "W", shape=strip(0, 1)), area("East", "E", shape=strip(5, 6))
    await world.watch(west=["W"], east=["E"])
    await world.ingest(parsed("w", meteoalarm.info("yellow", west + east)))
    assert await world.ingest(parsed("g", meteoalarm.info("green", west), minute=5)) == {"east"}
    response = await world.run("{ warningAreas { nodes { geometry } } }")
    assert "errors" not in response
    [node] = response["data"]["warningAreas"]["nodes"]
    assert shapely.from_geojson(node["geometry"]).bounds == (5, 50, 6, 51)


@embedded_only
async def test_two_warnings_that_turn_out_to_be_one_leave_one_alert(world):
    await world.watch(zone=["MOZ001"])
    await world.ingest(nws("a", "MOZ001") + nws("b", "MOZ001", minute=1))
    await world.ingest(nws("c", "MOZ001", minute=2, kind="Update", refs=["a", "b"]))
    assert await headlines(world) == [("zone", "c")]


@embedded_only
async def test_an_alert_is_raised_at_the_minimum_severity_and_then_follows_a_downgrade(world):
    await world.watch(min_severity="SEVERE", picky=["MOZ001"], unknown=["MOZ002"])
    assert await world.ingest(nws("a", "MOZ001") + nws("x", "MOZ002", severity="Unknown")) == {"unknown"}
    await world.ingest(nws("b", "MOZ001", minute=1, refs=["a"], severity="Extreme"))
    await world.ingest(nws("c", "MOZ001", minute=2, refs=["b"], severity="Minor"))
    await world.at(END)
    assert await world.area_changes("picky") == ["RAISED", "UPDATED", "EXPIRED"]


@embedded_only
async def test_an_area_follows_changes_to_the_zones_of_its_locations(world):
    await world.add(town=(11, 11))
    await world.watch(circle=(11, 11, 5), county=["C1"])
    assert await world.ingest(nws("a", "MOZ001")) == set()
    await world.database.write(zones.put, "town", zones.OPERATOR, ["MOZ001", "C1"])
    assert await world.at() == {"circle", "county"}
    await world.database.write(zones.put, "town", zones.OPERATOR, [])
    assert await world.at() == set()


@embedded_only
async def test_an_area_keeps_a_zone_that_it_learnt_from_a_point_that_has_expired(world):
    await world.watch(circle=(11, 11, 5))
    await world.database.write(zones.put, "geo:11.01,11.00", zones.NWS, ["MOZ001"])
    assert await world.ingest(nws("a", "MOZ001")) == {"circle"}
    await world.database.write(zones.put, "geo:11.01,11.00", zones.NWS, [])
    await world.database.write(areas.requeue, [world.area_ids["circle"]])
    assert await world.at() == {"circle"}


def tables_mentioning(connection, text):
    tables = metadata.tables.values()
    return {table.name for table in tables if text in repr(connection.execute(select(table)).all())}


async def test_no_alert_is_raised_or_left_for_an_area_that_is_deleted_while_it_is_matched(world, monkeypatch):
    await world.watch(unwatched=polygon(*SQUARE), kept=(11, 11, 5))
    await world.watch("bob", deleted=polygon(box(-93, 10, 11, 37)))
    await world.ingest(nws("a", "", rings=SQUARE))
    match_all = AreaCoverage.match_all

    async def match_and_delete(*arguments):
        await match_all(*arguments)
        await world.unwatch("unwatched")
        await world.database.write(accounts.delete, world.connections.log, "bob")

    monkeypatch.setattr(AreaCoverage, "match_all", match_and_delete)
    await world.ingest(nws("b", "", rings=SQUARE))

    active = await world.database.read(alerts.active_of_user, "ann")
    assert [alert.owner.origin_name for alert in active] == ["kept", "kept"]
    assert await world.area_changes("unwatched") == ["RAISED"]
    assert await world.database.read(tables_mentioning, world.area_ids["deleted"]) == set()
    monkeypatch.undo()
    await world.at(END)
    assert await world.area_changes("unwatched") == ["RAISED"]


async def test_each_area_is_alerted_once_by_two_workers_after_a_crash_between_batches(world, monkeypatch):
    monkeypatch.setattr(reconciliation, "ALERTS_PER_BATCH", 2)
    monkeypatch.setattr(area_reader, "AREAS_PER_BATCH", 3)
    monkeypatch.setattr(areas, "BOXES_PER_READ", 2)
    await world.watch(**{f"area{number}": (11, 11, 5) for number in range(7)})
    await world.at()
    record, calls = reconciliation.record_changes, []

    def crash_in_the_third_write(*arguments):
        calls.append(record(*arguments))
        assert len(calls) != 3
        return calls[-1]

    monkeypatch.setattr(reconciliation, "record_changes", crash_in_the_third_write)
    assert len(await world.ingest(nws("a", "", rings=SQUARE))) == 2
    await asyncio.gather(world.at(NOW), AreasHarness(world.connections).at(NOW))

    await world.at(NOW)
    assert [await world.area_changes(name) for name in world.area_ids] == [["RAISED"]] * 7
