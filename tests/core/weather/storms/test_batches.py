import random

from core.clock import DAY, HOUR, MINUTE, SECOND
from core.settings import Settings
from core.weather.columns import Columns
from core.weather.events import Measurements, Reading
from core.weather.storms import DetectorState, Thresholds
from core.weather.storms.batches import readings_to_evaluate

THRESHOLDS = Thresholds.from_settings(Settings())


def uploads(rng):
    """Yields batches of mostly calm weather, with pressure drops, spikes, gales, gaps and reordering."""
    time, pressure, version = 1_700_000_000_000, 1013.0, 0
    for _ in range(12):
        step, trend = rng.choice([SECOND, MINUTE, 5 * MINUTE]), rng.choice([0, 0, 0, 0.03, -0.08])
        time += rng.choice([0, 0, 0, 4 * HOUR, DAY, -HOUR])
        count, outlier_rate = rng.choice([1, 2, 3, 30, 30]), rng.choice([0, 0, 0, 0.04])
        received_at, batch = time + count * step + rng.choice([0, 0, -MINUTE, 3 * HOUR]), []
        for _ in range(count):
            time, version = time + step, version + 1
            pressure = round(pressure + trend + rng.uniform(-0.1, 0.1), 1)
            usual = {"pressure": pressure, "wind_gust": rng.uniform(0, 20), "battery_voltage": 12.6}
            rare = [
                {"pressure": pressure + 9},
                {"wind_gust": 35.0},
                {"battery_voltage": 11.0},
                {"pressure": None},
            ]
            values = usual | (rng.choice(rare) if rng.random() < outlier_rate else {})
            batch.append(Reading("", "reef", "bay", time, received_at, Measurements(**values), version))
        yield batch


def test_skipping_readings_changes_neither_the_alerts_nor_the_detector_state():
    sent = evaluated = changes = 0
    for seed in range(150):
        unfiltered, filtered = DetectorState(), DetectorState()
        for batch in uploads(random.Random(seed)):
            selected = readings_to_evaluate(filtered, Columns.from_readings(batch), THRESHOLDS).readings(
                "reef", "bay"
            )

            expected = [change for reading in batch for change in unfiltered.observe(reading, THRESHOLDS)]
            assert [
                change for reading in selected for change in filtered.observe(reading, THRESHOLDS)
            ] == expected, seed
            assert filtered == unfiltered, seed
            sent, evaluated, changes = sent + len(batch), evaluated + len(selected), changes + len(expected)
    assert changes > 100
    assert evaluated < 0.85 * sent


def test_only_the_last_hours_of_an_old_archive_are_evaluated():
    readings = [
        Reading("", "reef", "bay", n * HOUR, 99 * DAY, Measurements(wind_speed=40), n) for n in range(500)
    ]

    assert len(readings_to_evaluate(DetectorState(), Columns.from_readings(readings), THRESHOLDS)) == 7
