import pytest

from core.weather.sharing import NearbyForecast, shareable


@pytest.mark.parametrize(
    ("distances_and_elevations", "is_point", "shared"),
    [
        ([(4.9, 20), (1, 40), (5.1, 30)], False, [1, 4.9]),
        ([(4.9, 20), (1, 40)], True, [1]),
        ([(3, None)], False, [3]),
        ([(1.9, 1600), (2.1, 1610)], False, [1.9]),
        ([(1.1, 1600)], True, []),
        # A hill within sight shows that the ground is uneven, even though the nearest forecast is low.
        ([(1, 10), (7, 400)], False, []),
    ],
)
def test_a_forecast_is_shared_over_less_distance_on_high_or_uneven_ground(
    distances_and_elevations, is_point, shared
):
    nearby = [NearbyForecast(km, "other", "UTC", elevation, 0) for km, elevation in distances_and_elevations]
    assert [forecast.distance_km for forecast in shareable(nearby, "UTC", is_point=is_point)] == shared


def test_a_forecast_is_not_shared_across_a_time_zone_boundary():
    assert not shareable(
        [NearbyForecast(1, "Tornio", "Europe/Helsinki", 5, 0)], "Europe/Stockholm", is_point=False
    )
