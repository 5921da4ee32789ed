import json
import zlib

import msgspec
import pytest

from core.clock import DAY, HOUR, MINUTE
from core.weather.events import Condition, Measurements
from core.weather.forecast_alerts import forecast_samples
from core.weather.forecasts import Day, Forecast, Step, new_forecast, relevant_forecasts, validate_forecast
from core.weather.outlook import build_outlook
from core.weather.providers import MET_NORWAY, OPEN_METEO
from tests.support.history import at

MIDNIGHT = at("2026-01-01T00:00Z")


def forecast(*steps, source=OPEN_METEO, days=(), issued=MIDNIGHT):
    return new_forecast(source, "bay", issued, steps, days, issued)


def outlook(*forecasts):
    return build_outlook(relevant_forecasts(forecasts), "UTC")


def test_a_day_has_its_steps_highest_wind_and_uv_and_its_share_of_their_snow():
    steps = [
        Step(MIDNIGHT + 12 * HOUR, 0, 60, wind_speed=9, wind_gust=12, uv_index=3, snowfall=5),
        Step(MIDNIGHT + 22 * HOUR, 0, 360, wind_speed=4, wind_gust=15, uv_index=0, snowfall=30),
        Step(MIDNIGHT + 28 * HOUR, wind_speed=2),
    ]
    days = [entry.day for entry in outlook(forecast(*steps)).days]

    assert [(day.wind_speed, day.wind_gust, day.uv_index, day.snowfall) for day in days] == [
        (9, 15, 3, 15),
        (2, None, None, 20),
    ]


def test_the_snow_of_overlapping_forecasts_is_not_added_up():
    older = forecast(Step(MIDNIGHT, 0, 360, snowfall=60))
    newer = forecast(Step(MIDNIGHT + HOUR, 0, 60, snowfall=10), issued=MIDNIGHT + MINUTE)
    assert outlook(older, newer).days[0].day.snowfall == 10


def test_an_estimate_lies_between_the_steps_even_across_midnight():
    before = Step(MIDNIGHT + DAY - HOUR, 60, 0, 10, wind_direction=350, cloud_cover=0, precipitation=1)
    after = Step(MIDNIGHT + DAY, 60, 0, 14, wind_direction=30, cloud_cover=100, visibility=5, snowfall=2)
    merged = outlook(forecast(before, after))

    early, late = (merged.estimate_at(before.time + minutes * MINUTE) for minutes in (15, 45))
    assert early.measurements() == Measurements(11, wind_direction=0, sensors={"cloudCover": 25})
    assert late.measurements() == Measurements(
        13, wind_direction=20, sensors={"cloudCover": 75, "visibility": 5}
    )
    assert (late.time, late.source) == (before.time + 45 * MINUTE, OPEN_METEO)
    assert merged.estimate_at(before.time) == Step(
        before.time, temperature=10, wind_direction=350, cloud_cover=0, source=OPEN_METEO
    )


def test_an_estimate_after_midnight_uses_the_last_step_of_the_day_before():
    merged = outlook(
        forecast(Step(MIDNIGHT + 21 * HOUR, temperature=6), Step(MIDNIGHT + 27 * HOUR, temperature=0))
    )
    assert merged.estimate_at(MIDNIGHT + 25 * HOUR).temperature == 2


@pytest.mark.parametrize(("period", "expected"), [((60, 0), Condition.RAIN), ((0, 60), Condition.CLEAR)])
@pytest.mark.parametrize("minutes", [10, 50])
def test_an_estimate_has_the_condition_of_the_period_that_it_is_in(period, expected, minutes):
    steps = (
        Step(MIDNIGHT, *period, condition=Condition.CLEAR),
        Step(MIDNIGHT + HOUR, *period, condition=Condition.RAIN),
    )
    assert outlook(forecast(*steps)).estimate_at(MIDNIGHT + minutes * MINUTE).condition is expected


def test_there_is_no_estimate_outside_the_steps_or_in_a_gap_of_over_six_hours():
    merged = outlook(forecast(*(Step(MIDNIGHT + hour * HOUR, temperature=1) for hour in (1, 7, 14))))
    known = [hour for hour in range(-30, 60) if merged.estimate_at(MIDNIGHT + hour * HOUR)]
    assert known == [1, 2, 3, 4, 5, 6, 7, 14]


def test_a_forecast_from_an_earlier_release_opens_and_importing_it_again_changes_nothing():
    row = [MIDNIGHT + HOUR, 60, 0, 5.0, None, None, 7.0, None, None, None, None, 2.0, None, None, None, ""]
    packed = zlib.compress(json.dumps([[value] for value in row]).encode())
    stored = Forecast("earlier id", OPEN_METEO, "bay", MIDNIGHT, MIDNIGHT, 1, packed)
    step = Step(MIDNIGHT + HOUR, 60, 0, 5.0, wind_speed=7.0, precipitation=2.0)

    assert (stored.steps(), validate_forecast(stored)) == ([step], [])
    assert outlook(stored, msgspec.structs.replace(forecast(step), version=2)) == outlook(stored)


def test_a_day_without_steps_is_credited_to_the_provider_that_forecast_it():
    hours = forecast(Step(MIDNIGHT + HOUR, temperature=5), source=MET_NORWAY)
    days = forecast(days=[Day(MIDNIGHT + DAY, MIDNIGHT + 2 * DAY, high=45, wind_gust=30)])
    samples = forecast_samples(outlook(hours, days), MIDNIGHT + DAY, MIDNIGHT)

    assert {(sample.measure, sample.source) for sample in samples} == {
        ("heat", OPEN_METEO),
        ("gust", OPEN_METEO),
    }
