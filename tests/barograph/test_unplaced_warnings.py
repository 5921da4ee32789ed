from tests.support.health import wait_for_status
from tests.support.meteoalarm import area, info, parsed
from tests.support.official_warnings import cap
from tests.support.watched_areas import AreasHarness


async def test_status_counts_the_active_warnings_that_no_location_or_area_is_in(connections, command):
    world = AreasHarness(connections)
    await world.ingest(
        parsed("liege", info("red", area("Liège", "BE4")))
        + parsed("two", info("red", "BE5 BE6"))
        + parsed("green", info("green", "BE7"))
        + parsed("past", info("red", "BE8", (-3, -2)))
        + cap("at sea", "<circle>0,0 5</circle>")
    )
    await wait_for_status(command, 0, "WARN official warnings 2 warnings could be placed nowhere")
    await world.add(namur="BE5")
    await wait_for_status(command, 0, "ok official warnings 1 warning could be placed nowhere", "such as BE4")
    await world.watch(home=["BE4"])
    assert "nowhere" not in await wait_for_status(command, 0)
