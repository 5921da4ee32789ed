from core.clock import MINUTE
from core.weather.events import new_retraction
from tests.support.fixtures import embedded_only, running
from tests.workers.alerts.helpers import (
    START,
    alert_history,
    consumers,
    feed,
    reading,
    recorded,
    register,
    send,
    status,
)


def retraction(first, last, received):
    start, end, received_at = (START + minute * MINUTE for minute in (first, last + 1, received))
    return new_retraction("reef", "bay", start, end, received_at)


async def test_a_retraction_cancels_the_storm_and_corrected_readings_are_evaluated(working):
    await register(working)
    await feed(working, reading(0, wind_speed=5), reading(5, wind_speed=50), reading(6, wind_speed=51))
    await feed(working, retraction(1, 6, received=10))
    assert await alert_history(working) == ["RAISED HIGH_WIND reef", "CANCELLED HIGH_WIND reef"]
    assert (await status(working)).report_every == 60
    await feed(working, reading(3, received=START + 11 * MINUTE, wind_speed=31))
    assert (await alert_history(working))[2:] == ["RAISED HIGH_WIND reef"]


@embedded_only
async def test_retracting_a_wrong_high_pressure_restores_the_true_high(working):
    await feed(working, *(reading(at, pressure=hpa) for at, hpa in enumerate([1013, 1013, 1018, 1012])))
    await feed(working, retraction(2, 2, received=4))
    assert (await alert_history(working))[1:] == ["CANCELLED PRESSURE_DROP reef"]
    await feed(working, reading(5, pressure=1010))
    assert (await recorded(working))[2].alert.headline.startswith("Pressure fell 3.0 hPa")


@embedded_only
async def test_a_storm_that_other_readings_confirm_stays_active_at_their_severity(working):
    await feed(working, *(reading(at, pressure=hpa) for at, hpa in enumerate([1013, 1010, 1005])))
    await feed(working, retraction(2, 2, received=4), retraction(-900, -800, received=5))
    changes = [f"{event.change} {event.alert.severity}" for event in await recorded(working)]
    assert changes == ["RAISED MODERATE", "UPDATED SEVERE", "UPDATED MODERATE"]


@embedded_only
async def test_a_late_worker_skips_retracted_readings_but_not_later_ones(connections):
    await send(connections, reading(0, wind_speed=5), reading(1, wind_speed=50), retraction(1, 1, received=2))
    await send(connections, reading(1, received=START + 3 * MINUTE, wind_speed=31))
    async with running(connections, *consumers(connections)):
        await feed(connections)
    assert [event.alert.headline for event in await recorded(connections)] == [
        "The wind reached 31.0 m/s (112 km/h)."
    ]
