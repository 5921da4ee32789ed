"""Rules on a station's readings."""

import pytest

from core.clock import MINUTE
from core.weather.batches import batched
from core.weather.events import new_retraction
from core.weather.topics import WEATHER, WEATHER_BACKFILL
from stores.alerts import rules
from stores.users import accounts
from tests.support.fixtures import embedded_only
from tests.workers.rules.helpers import START, reading


def retraction(first, end, received):
    return new_retraction(
        "orchard", "orchard", *(START + minute * MINUTE for minute in (first, end, received))
    )


@embedded_only
async def test_a_value_that_wobbles_around_the_threshold_is_one_alert(farm):
    await farm.add_rule("temperature", below=32, units="IMPERIAL")
    assert await farm.series("temperature", [3, 0]) == []
    assert await farm.series("temperature", [-1, 0.2, -0.1, 0.9, -2], first=2) == ["RAISED 2"]
    assert farm.last.headline == "Mine: Temperature at Orchard reached 30.2 °F, below 32 °F."
    assert farm.last.in_units("METRIC").headline == "Mine: Temperature at Orchard reached -1 °C, below 0 °C."
    assert farm.last.description == "Measured by orchard on Fri 00:02."
    assert await farm.series("temperature", [1, 0.5, -0.01], first=7) == ["CLEARED 7", "RAISED 9"]
    assert farm.last.headline == "Mine: Temperature at Orchard went just below 32 °F."


@embedded_only
async def test_a_duration_starts_again_after_a_normal_value_or_a_long_gap(farm):
    await farm.add_rule("temperature", below=0, for_minutes=30)
    assert await farm.series("temperature", [-1, -1, 0, -1, -1, -1], every=10) == []
    assert await farm.series("temperature", [-1, -1, -1], first=141, every=15) == ["RAISED 171"]


@embedded_only
async def test_every_kind_of_name_raises_and_clears(farm):
    cases = [
        ("leak", {"above": 0}, {"leak": 1}, {"leak": 0}),
        ("soilMoisture.2", {"below": 20}, {"soilMoisture.2": 19}, {"soilMoisture.2": 23, "soilMoisture": 1}),
        ("custom.river", {"above": 5}, {"custom.river": 5.01}, {"custom.river": 4.9}),
        ("humidity", {"below": 99}, {"humidity": 98}, {"humidity": 100}),
        ("dewPoint", {"above": 20}, {"temperature": 25, "humidity": 100}, {"dewPoint": 19}),
        (
            "feelsLike",
            {"below": -5},
            {"temperature": -1, "windSpeed": 15},
            {"temperature": -1, "windSpeed": 0},
        ),
    ]
    for index, (name, threshold, breach, calm) in enumerate(cases):
        farm.now, minute = START + index * 300 * MINUTE, index * 300
        await farm.add_rule(name, **threshold)
        events = await farm.send(reading(minute, **breach), reading(minute + 1, **calm))
        assert events == [f"RAISED {minute}", f"CLEARED {minute + 1}"], name
        await farm.change(farm.rule, lambda review: review.stop(review.stored[farm.rule.id]))


@embedded_only
async def test_an_erratic_measurement_must_stay_calm_for_half_an_hour(farm):
    await farm.add_rule("rainRate", above=0)
    totals = [5, 5, 5.2, 5.2, 5.2, 5.4, 5.4, 5.4, 5.4, 5.4]
    assert await farm.series("precipitationTotal", totals, every=10) == ["RAISED 20", "CLEARED 90"]


async def test_a_total_includes_the_rain_before_the_rule_was_created(farm):
    await farm.series("precipitationTotal", [100, 104, 0, 104, 108], every=10)
    assert await farm.add_rule("precipitation", above=10, sum_minutes=60) == []
    assert await farm.series("precipitationTotal", [110, 110.2], first=50, every=10) == ["RAISED 60"]
    assert farm.last.headline == "Mine: Precipitation at Orchard reached 10.2 mm within 1 hour, above 10 mm."
    assert await farm.add_rule("precipitation", above=10, sum_minutes=120) == ["RAISED 60"]
    assert await farm.series("precipitationTotal", [110.2] * 4, first=70, every=10) == ["CLEARED 100"]


@embedded_only
async def test_a_new_rule_is_exact_on_readings_that_are_seconds_apart(farm):
    # The counter gains 0.1 mm every 100 readings, and dips to zero once. It freezes from reading 1,017 on.
    readings = [
        reading(
            n / 30, precipitationTotal=0 if n == 650 else 50 + n // 100 / 10, temperature=(1016.5 - n) / 100
        )
        for n in range(1318)
    ]
    await farm.send(*batched(readings))
    assert await farm.add_rule("precipitation", above=1.3, sum_minutes=60) == []
    assert await farm.add_rule("precipitation", above=1.29, sum_minutes=60) == ["RAISED 43.9"]
    assert await farm.add_rule("temperature", below=0, for_minutes=10) == ["RAISED 43.9"]
    assert await farm.add_rule("temperature", below=-0.01, for_minutes=10) == []


@embedded_only
async def test_rain_that_a_counter_gained_in_a_gap_counts_only_in_a_window_that_covers_the_gap(farm):
    await farm.add_rule("precipitation", above=10, sum_minutes=60)
    await farm.add_rule("precipitation", above=10, sum_minutes=600)
    assert await farm.series("precipitationTotal", [0, 30], every=300) == ["RAISED 300"]
    assert "10 hours" in farm.last.headline


@embedded_only
async def test_late_and_imported_rain_counts_towards_the_total_once(farm):
    await farm.add_rule("precipitation", above=10, sum_minutes=1440)
    await farm.send(reading(600, precipitation=3), reading(590, received=601, precipitation=4))
    await farm.send(reading(590, received=602, precipitation=4), reading(603, precipitation=0))
    assert (
        await farm.consume(await farm.store(reading(0, received=604, precipitation=3)), WEATHER_BACKFILL)
        == []
    )
    assert await farm.series("precipitation", [0, 0.1], first=605) == ["RAISED 606"]


@embedded_only
async def test_a_low_total_needs_readings_for_its_whole_window(farm):
    await farm.add_rule("precipitation", below=1, sum_minutes=180, for_minutes=60)
    assert await farm.series("precipitation", [0] * 4, every=60) == []
    assert await farm.series("precipitation", [0] * 5, first=400, every=60) == ["RAISED 640"]


@embedded_only
async def test_late_duplicate_and_old_readings_raise_nothing_and_a_correction_cancels(farm):
    await farm.add_rule("temperature", below=0)
    assert await farm.send(reading(0, received=121, temperature=-5)) == []
    assert await farm.send(reading(130, temperature=5), reading(129, received=131, temperature=-5)) == []
    stored = await farm.store(reading(132, temperature=-5))
    assert await farm.consume(stored) == ["RAISED 132"]
    assert await farm.send(reading(132, received=133, temperature=0.5)) == ["CANCELLED 132"]
    assert await farm.consume(stored) == []


async def test_deleting_readings_cancels_only_an_alert_that_the_others_do_not_justify(farm):
    await farm.add_rule("temperature", below=0)
    assert await farm.series("temperature", [5, -1, -2, -3]) == ["RAISED 1"]
    assert await farm.send(retraction(1, 2, received=4)) == []
    assert await farm.send(retraction(2, 4, received=5)) == ["CANCELLED 5"]
    assert await farm.send(reading(3, received=6, temperature=-3)) == ["RAISED 3"]


@embedded_only
async def test_deleted_rain_leaves_the_total(farm):
    await farm.add_rule("precipitation", above=10, sum_minutes=60)
    assert await farm.series("precipitation", [1, 50, 1]) == ["RAISED 1"]
    assert await farm.send(retraction(1, 2, received=3)) == ["CANCELLED 3"]
    assert await farm.series("precipitation", [8, 1], first=4) == ["RAISED 5"]


async def test_an_alert_ends_when_its_station_goes_silent_but_not_while_barograph_is_down(farm):
    await farm.add_rule("temperature", below=0)
    assert await farm.series("temperature", [-1, -1, -1]) == ["RAISED 0"]
    assert await farm.at(74, up_since=60) == []
    assert await farm.at(75, up_since=60) == ["SOURCE_LOST 75"]
    assert await farm.send(reading(80, temperature=-1)) == ["RAISED 80"]


@embedded_only
async def test_an_alert_ends_three_hours_after_its_sensor_stops(farm):
    await farm.add_rule("leak", above=0)
    await farm.send(reading(0, leak=1))
    await farm.series("temperature", [5] * 36, first=4, every=5)
    assert await farm.at(179) == []
    assert await farm.at(180) == ["SOURCE_LOST 180"]


@embedded_only
@pytest.mark.parametrize(
    ("values", "expected"), [([-1, -1, -1], ["RAISED 20"]), ([-1, 5, -1], []), ([-1, -1, 5], [])]
)
async def test_a_new_rule_raises_its_alert_at_once_only_if_its_condition_has_held(farm, values, expected):
    await farm.add_rule("temperature", below=-50)
    waiting = await farm.store(
        *(reading(10 * index, temperature=value) for index, value in enumerate(values))
    )
    assert await farm.add_rule("temperature", below=0, for_minutes=10) == expected
    # The worker reaches the same readings only afterwards.
    assert await farm.consume(waiting) == []


async def test_a_checkpoint_respects_the_rules_that_changed_since_the_worker_read_them(farm):
    async def add(minute, temperature):
        await farm.read(state.add, await farm.store(reading(minute, temperature=temperature)))

    state = farm.consumers[WEATHER.name].new_state()
    await add(0, 5)
    await farm.add_rule("temperature", below=0, user="bob")
    await farm.add_rule("temperature", below=0, user="cat")
    deleted = farm.rule
    await farm.add_rule("temperature", below=0)
    await add(1, -5)
    assert state.is_urgent
    await farm.change(deleted, lambda review: review.stop(review.stored[deleted.id]))
    await farm.write(accounts.delete, farm.connections.log, "bob")
    await farm.write(state.save)
    assert (await farm.events(), farm.last.owner.user) == (["RAISED 1"], "ann")
    assert list(await farm.read(rules.by_ids, ["0", "1", "2"])) == ["2"]
    await farm.write(accounts.delete, farm.connections.log, "ann")
    assert await farm.read(rules.encoded_series, [("orchard", "orchard")]) == {}


@embedded_only
async def test_a_rule_without_a_channel_follows_the_worst_sensor_however_they_report(farm):
    await farm.send(reading(0, soilMoisture__1=50, soilMoisture__2=15, **{"pm25.24h": 99, "pm25.1": 5}))
    assert await farm.add_rule("pm25", above=35) == []
    assert await farm.add_rule("pm25", above=4) == ["RAISED 0"]
    assert farm.last.headline == "Mine: PM2.5 (sensor 1) at Orchard reached 5 µg/m³, above 4 µg/m³."
    assert await farm.add_rule("soilMoisture", above=60) == []
    assert await farm.add_rule("soilMoisture", below=20, at="orchard") == ["RAISED 0"]
    assert farm.last.headline == "Mine: Soil moisture 2 at Orchard reached 15%, below 20%."
    assert await farm.send(reading(1, soilMoisture__1=61)) == ["RAISED 1"]

    await farm.add_rule("leak", above=0)
    assert await farm.send(reading(2, leak__1=0), reading(3, leak__cellar=1), reading(4, leak__1=0)) == [
        "RAISED 3"
    ]
    assert farm.last.headline == "Mine: Leak (cellar) at Orchard is reported."
    assert await farm.send(*batched([reading(5, leak__cellar=0), reading(6, leak__cellar=1)])) == [
        "CLEARED 5",
        "RAISED 6",
    ]
    assert await farm.series("leak.1", [0, 0], first=96) == ["SOURCE_LOST 97"]


@embedded_only
async def test_a_flag_that_has_been_off_for_a_while_says_so(farm):
    await farm.add_rule("leak", below=1, for_minutes=60)
    assert await farm.series("leak", [0, 0], every=60) == ["RAISED 60"]
    assert farm.last.headline == "Mine: Leak at Orchard has been absent for 1 hour."
