import random

import pytest

from core.weather import summary
from core.weather.columns import Columns
from core.weather.events import Condition, Measurements, new_reading
from core.weather.summary import combine


def summarize(readings):
    [whole] = summary.summarize(
        Columns.from_readings([new_reading("", "", 0, values, 0) for values in readings]), [0]
    )
    return whole


def test_a_summary_has_means_extremes_and_totals():
    result = summarize(
        [
            Measurements(temperature=-1.5, wind_gust=9, precipitation=0.1, condition=Condition.SNOW),
            Measurements(temperature=2.5, wind_gust=4, precipitation=0.2, condition=Condition.FOG),
            Measurements(pressure=1003.4),
        ]
    )

    assert (result.readings, result.high, result.low) == (3, 2.5, -1.5)
    assert result.measurements() == Measurements(
        temperature=0.5, pressure=1003.4, wind_gust=9, precipitation=0.3, condition=Condition.SNOW
    )


def test_zero_is_kept_and_missing_stays_missing():
    dry, silent = Measurements(temperature=0, precipitation=0), Measurements(humidity=50)

    assert summarize([silent]).measurements() == silent
    assert summarize([silent]).high is None
    assert combine([summarize([dry]), summarize([silent])]).measurements() == Measurements(
        temperature=0, humidity=50, precipitation=0
    )


@pytest.mark.parametrize(
    ("winds", "direction"),
    [
        ([(350, 5), (10, 5)], 0),
        ([(360, None)], 0),
        ([(270, None), (180, None)], 225),
        ([(90, 10), (270, 1)], 90),
        ([(0, 0), (240, 0.1)], 240),
        ([(37, 5), (217, 5)], None),
    ],
)
def test_wind_direction_is_averaged_as_a_vector(winds, direction):
    readings = [Measurements(wind_direction=bearing, wind_speed=speed) for bearing, speed in winds]

    assert summarize(readings).value("windDirection") == direction


def test_summaries_combine_to_the_same_digits_in_any_order():
    rng = random.Random(1)
    fields = ("temperature", "pressure", "wind_speed", "wind_gust", "wind_direction", "precipitation")
    readings = [
        Measurements(**{name: rng.uniform(0, 60) for name in rng.sample(fields, 3)}) for _ in range(200)
    ]
    whole = summarize(readings)
    for size in (1, 7, 60):
        rng.shuffle(readings)
        assert combine([summarize(readings[i : i + size]) for i in range(0, 200, size)]) == whole
