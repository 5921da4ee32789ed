import random

from core.clock import DAY, HOUR, MINUTE, SECOND
from core.settings import Settings
from core.weather.columns import Columns
from core.weather.events import Measurements, Reading
from core.weather.storms import Thresholds, Watch
from core.weather.storms.batches import worth_judging

LIMITS = Thresholds.of(Settings())


def uploads(chance):
    """Batches of mostly calm weather, with falls, spikes, gales, gaps and some that come out of order."""
    time, pressure, version = 1_700_000_000_000, 1013.0, 0
    for _ in range(12):
        step, trend = chance.choice([SECOND, MINUTE, 5 * MINUTE]), chance.choice([0, 0, 0, 0.03, -0.08])
        time += chance.choice([0, 0, 0, 4 * HOUR, DAY, -HOUR])
        count, odd = chance.choice([1, 2, 3, 30, 30]), chance.choice([0, 0, 0, 0.04])
        received_at, batch = time + count * step + chance.choice([0, 0, -MINUTE, 3 * HOUR]), []
        for _ in range(count):
            time, version = time + step, version + 1
            pressure = round(pressure + trend + chance.uniform(-0.1, 0.1), 1)
            usual = {"pressure": pressure, "wind_gust": chance.uniform(0, 20), "battery_voltage": 12.6}
            rare = [
                {"pressure": pressure + 9},
                {"wind_gust": 35.0},
                {"battery_voltage": 11.0},
                {"pressure": None},
            ]
            values = usual | (chance.choice(rare) if chance.random() < odd else {})
            batch.append(Reading("", "reef", "bay", time, received_at, Measurements(**values), version))
        yield batch


def test_leaving_readings_out_changes_neither_the_alerts_nor_what_the_detector_remembers():
    sent = judged = changes = 0
    for seed in range(150):
        whole, thinned = Watch(), Watch()
        for batch in uploads(random.Random(seed)):
            some = worth_judging(thinned, Columns.of(batch), LIMITS).readings("reef", "bay")

            expected = [change for one in batch for change in whole.observe(one, LIMITS)]
            assert [change for one in some for change in thinned.observe(one, LIMITS)] == expected, seed
            assert thinned == whole, seed
            sent, judged, changes = sent + len(batch), judged + len(some), changes + len(expected)
    assert changes > 100
    assert judged < 0.85 * sent


def test_of_an_old_archive_only_the_last_hours_are_judged():
    readings = [
        Reading("", "reef", "bay", n * HOUR, 99 * DAY, Measurements(wind_speed=40), n) for n in range(500)
    ]

    assert len(worth_judging(Watch(), Columns.of(readings), LIMITS)) == 7
