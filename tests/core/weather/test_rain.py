import pytest

from core.clock import DAY, HOUR, MINUTE
from core.weather.rain import Count, rain_amount
from tests.support.history import at


def rain(totals, start="2024-06-01T12:00Z", step=MINUTE, zone="UTC"):
    counts = [Count(at(start) + number * step, total) for number, total in enumerate(totals)]
    return [rain_amount(counts[:number], count, zone) for number, count in enumerate(counts)]


@pytest.mark.parametrize(
    ("totals", "amounts"),
    [
        pytest.param([10, 10.2, 10.2, 11], [0.2, 0, 0.8], id="rises"),
        pytest.param([524.764, 1935.988, 524.764], [None, 0], id="spikes"),
        pytest.param([2, 500, 500, 2.2], [None, 0, 0.2], id="spikes from a small total"),
        pytest.param([2, 72, 72.2], [None, 0.2], id="jumps and stays"),
        pytest.param([40, 0, 0.2, 0.6], [0, 0.2, 0.4], id="resets"),
        pytest.param([40, 0.4], [0.4], id="resets in the rain"),
        pytest.param([5, 0, 3, 6], [0, 3, 3], id="resets and passes its old level"),
        pytest.param([5, 0, 5, 5.2], [0, 0, 0.2], id="dips to zero"),
        pytest.param([70, 0, 70, 70.2], [0, 0, 0.2], id="dips to zero from far"),
        pytest.param([5, 0, 0, 0, 5.4], [0, 0, 0, 0.4], id="dips to zero for a while"),
        pytest.param([900, 0, 0, 0, 0, 0, 900], [0, 0, 0, 0, 0, None], id="dips to zero for long"),
        pytest.param([20, 19.8, 19.9, 20, 20.2], [0, 0, 0, 0.2], id="wavers"),
    ],
)
def test_a_counter_gives_the_rain_that_fell(totals, amounts):
    assert rain(totals) == [None, *amounts]


def test_a_daily_counter_may_pass_yesterdays_total_right_after_midnight():
    assert rain([1, 0, 3], "2024-06-01T23:30-05:00", HOUR, "America/Chicago") == [None, 0, 3]


def test_a_smaller_fall_is_a_reset_only_across_midnight():
    assert rain([10, 6], "2024-06-01T23:30-05:00", HOUR, "America/Chicago") == [None, 6]
    assert rain([10, 6], "2024-06-01T12:30-05:00", HOUR, "America/Chicago") == [None, 0]


def test_a_dip_at_midnight_that_returns_to_the_same_total_is_no_rain():
    assert rain([20, 0, 20], "2024-06-01T23:59Z") == [None, 0, 0]


@pytest.mark.parametrize(("amount", "step"), [(38, MINUTE), (305, 42 * MINUTE), (1825, DAY)])
def test_record_rainfalls_are_possible(amount, step):
    assert rain([0, amount], step=step) == [None, amount]
