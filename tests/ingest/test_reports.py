import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.clock import to_millis
from core.weather.columns import Columns
from ingest.endpoints.telemetry import read_reports
from ingest.intake import RejectedBodyError

NOW = to_millis(datetime(2024, 3, 1, tzinfo=UTC))
USUAL = {"time": "2024-02-01T00:00:00Z", "temperature": 1, "sensors": {"leak": 0}}
NUMBERS = st.sampled_from([None, 0, 0.5, 1, 1, 1, 65, 65.1, -96])
TIMES = st.sampled_from(
    [None, "1799-12-31T23:59:59Z", "2024-03-01T00:10:00.001Z"]
    + ["2024-03-01T00:10:00Z", "1800-01-01T00:00:00.0019Z", "1969-12-31T23:59:59.9995-01:30"] * 3
)
SENSORS = st.dictionaries(
    st.sampled_from(["leak", "pm25.1", "custom.x", "pm52", "humidity"]), NUMBERS, max_size=2
)
READINGS = st.fixed_dictionaries(
    {"time": TIMES},
    optional={
        **dict.fromkeys(["temperature", "precipitation", "precipitationTotal"], NUMBERS),
        "condition": st.sampled_from([None, "CLEAR", "FOG"]),
        "sensors": SENSORS,
    },
)


def last_of(readings):
    """Returns the last reading's time and values, or the request's validation errors."""
    try:
        reports = read_reports(json.dumps(readings).encode(), NOW)
    except RejectedBodyError as error:
        return [item_error for _, item_error in error.errors]
    last = reports.readings("", "")[-1] if isinstance(reports, Columns) else reports[-1]
    return last.time, last.values


@settings(max_examples=400, derandomize=True, deadline=None)
@given(READINGS)
def test_a_reading_is_validated_the_same_in_a_batch_as_alone(reading):
    assert last_of([*[USUAL] * 20, reading]) == last_of([reading])


def test_a_valid_batch_is_read_by_column():
    assert isinstance(read_reports(json.dumps([USUAL] * 20).encode(), NOW), Columns)


def test_a_rejection_lists_at_most_twenty_errors():
    sensors = {f"wrong{number}": 1 for number in range(15)}

    with pytest.raises(RejectedBodyError) as rejection:
        read_reports(json.dumps([{**USUAL, "sensors": sensors}] * 20).encode(), NOW)

    assert [item for item, _ in rejection.value.errors] == [0] * 15 + [1] * 5
