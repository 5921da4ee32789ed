import pytest

from core.clock import rfc3339
from tests.support.fixtures import embedded_only
from tests.support.meteoalarm import area, pair, parsed
from tests.support.official_warnings import END

pytestmark = embedded_only
CLC = "layer:EC-MSC-SMC:1.0:CLC"


def strip(west, east):
    return f"<polygon>50,{west} 50,{east} 51,{east} 51,{west} 50,{west}</polygon>"


def threat(status, shape):
    return area(f"{status} threat area", status, shape=shape, scheme="layer:EC-MSC-SMC:DLC:1.1")


def info(*areas, status="active"):
    return f"""<info><event>tornado</event><severity>Extreme</severity><urgency>Immediate</urgency>
    <expires>{rfc3339(END)}</expires>
    {pair("parameter", "layer:EC-MSC-SMC:1.0:Alert_Location_Status", "active")}
    {pair("parameter", "layer:EC-MSC-SMC:1.1:Alert_Location_Status", status)}{"".join(areas)}</info>"""


CITY = area("City", "065100", shape=strip(0, 4), scheme=CLC)
COUNTY = area("County", "065200", shape=strip(5, 6), scheme=CLC)


@pytest.fixture(autouse=True)
async def towns(world):
    await world.add(west=(50.5, 0.5), middle=(50.5, 1.5), east=(50.5, 3.5, "065100"), county=(50.5, 5.5))


async def test_a_warning_follows_its_active_threat_areas(world):
    [first] = parsed("1", info(CITY, threat("issued", strip(0, 1))))
    assert (first.bulletin.zones, first.bulletin.hazards[0].area_description) == (("065100",), "City")
    assert (await world.ingest([first])).keys() == {"west"}
    moved = info(CITY, threat("ended", strip(0, 1)), threat("continued", strip(1, 2)))
    assert (await world.ingest(parsed("2", moved, minute=1, refs=["1"]))).keys() == {"middle"}
    over = info(CITY, threat("cancelled", strip(1, 2)))
    assert await world.ingest(parsed("3", over, minute=2, refs=["1", "2"])) == {}
    assert await world.alert_changes("east") == []


async def test_the_zones_are_used_if_a_threat_area_is_unreadable(world):
    [warning] = parsed("1", info(CITY, threat("issued", "<polygon>50,0 50,1</polygon>")))
    assert "a shape is left out" in warning.errors[0]
    assert (await world.ingest([warning])).keys() == {"west", "middle", "east"}


@pytest.mark.parametrize("status", ["ended", "transitioned_out"])
async def test_the_location_status_ends_a_warning_area_by_area(world, status):
    assert len(await world.ingest(parsed("1", info(CITY, COUNTY)))) == 4
    partly = parsed("2", info(CITY, status=status), info(COUNTY), minute=1, refs=["1"])
    assert (await world.ingest(partly)).keys() == {"county"}
    assert await world.ingest(parsed("3", info(COUNTY, status=status), minute=2, refs=["1", "2"])) == {}


async def test_a_forecast_zone_is_covered_by_its_code_too(world):
    await world.add(by_code="065200")
    assert (await world.ingest(parsed("1", info(COUNTY)))).keys() == {"county", "by_code"}
