from core.clock import MINUTE
from stores import current, locations
from stores.locations import points
from tests.workers.alerts.helpers import START, feed, reading, recorded

# Kilometres north of the station.
KM_NORTH_BY_LOCATION = {"bay": 0, "town": 5, "airfield": -15, "suburb": -10, "far": 26, "farm": 20}


async def test_a_storm_alert_is_propagated_to_nearby_locations_that_show_the_stations_readings(working):
    sites = [
        locations.site(code, code, 10 + km / 111.2, 10, "UTC") for code, km in KM_NORTH_BY_LOCATION.items()
    ]
    await working.database.write(locations.add, sites)
    others = [
        reading(0, "tower", at="airfield", wind_speed=3),
        reading(-110, "barn", at="farm", wind_speed=3),
    ]
    await working.database.write(current.record, others)

    pressures = {0: 1013, 1: 1010, 2: 1007, 11: 1007, 12: 1013, 42: 1013}
    await feed(working, *(reading(at, pressure=hpa, battery_voltage=11) for at, hpa in pressures.items()))

    battery, *storm = await recorded(working)
    assert (battery.alert.kind, battery.alert.location) == ("LOW_BATTERY", "bay")
    assert [f"{event.change} {event.alert.location}" for event in storm] == [
        *("RAISED bay", "RAISED town", "UPDATED bay", "UPDATED town"),
        "RAISED farm",  # Its own reading has gone stale.
        *("ENDED bay", "ENDED town", "ENDED farm"),
    ]
    assert len({event.alert.episode_id for event in storm}) == 1
    assert len({event.alert.id for event in storm}) == 3
    assert {event.alert.ends_at for event in storm[-3:]} == {START + 42 * MINUTE}


async def test_a_storm_alert_is_propagated_to_nearby_points_that_are_in_use(working):
    near, far = points.point_at(10.1, 10), points.point_at(10.3, 10)
    await working.database.write(locations.add, [locations.site("bay", "Bay", 10, 10, "UTC")])
    await working.database.write(points.mark_used, [near, far], START)

    await feed(working, *(reading(at, wind_gust=gust) for at, gust in {0: 40, 1: 2, 31: 2}.items()))

    assert [f"{event.change} {event.alert.location}" for event in await recorded(working)] == [
        *("RAISED bay", f"RAISED {near.id}", "ENDED bay", f"ENDED {near.id}")
    ]
