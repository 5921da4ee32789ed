import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.weather import batches
from core.weather.columns import Columns, concatenate, pack, unpack
from core.weather.events import Condition, Measurements, Reading

NUMBERS = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-(10**6), 10**6).map(lambda number: number / 1000),
    st.integers(-50, 50).map(float),
)
ROWS = st.tuples(
    st.integers(-(2**45), 2**45),
    st.dictionaries(st.sampled_from(["temperature", "windSpeed", "pm25.2", "custom.a"]), NUMBERS, min_size=1),
)


def reading(time, received_at=0, version=0, **named):
    return Reading("", "mast", "yard", time, received_at, Measurements.from_names(named), version)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(ROWS, min_size=1, max_size=12))
def test_every_value_comes_back_exactly_as_it_was_sent(rows):
    sent = [reading(time, time + 7, version, **named) for version, (time, named) in enumerate(rows)]

    assert unpack(pack(Columns.from_readings(sent))).readings("mast", "yard") == sent


def test_a_condition_and_an_altimeter_come_back_too():
    values = Measurements(pressure=1001.2, condition=Condition.HAIL)
    sent = [Reading("", "METAR", "EGLL", 5, 6, values, 7, 1003.0)]

    assert unpack(pack(Columns.from_readings(sent))).readings("METAR", "EGLL") == sent


def test_readings_of_one_time_merge_by_name_and_the_latest_received_wins():
    parts = [
        [reading(2, 9, temperature=4), reading(1, 5, temperature=1, humidity=50)],
        [reading(1, 7, temperature=3), reading(1, 6, temperature=2), reading(2, 1, pm25=8)],
    ]
    columns = concatenate([Columns.from_readings(part) for part in parts]).in_order()

    assert list(columns.merged().rows()) == [
        {"humidity": 50, "temperature": 3},
        {"pm25": 8, "temperature": 4},
    ]
    assert columns.take(columns.superseded()).received_at.tolist() == [6]


@pytest.mark.parametrize("damage", [lambda data: data[:-3], lambda data: b"", lambda data: data[::-1]])
def test_damaged_data_is_rejected(damage):
    with pytest.raises(ValueError, match="damaged"):
        unpack(damage(pack(Columns.from_readings([reading(1, temperature=2)]))))


def test_batches_of_the_widest_readings_fit_a_message_and_hold_them_all():
    rng = random.Random(1)
    sent = [reading(time, **{f"custom.n{n}": rng.random() for n in range(256)}) for time in range(400)]

    packed = batches.batched(sent)

    assert max(len(batch.data) for batch in packed) < 500_000
    assert np.array_equal(
        concatenate([batches.columns_of(batch) for batch in packed]).values,
        Columns.from_readings(sent).values,
    )
