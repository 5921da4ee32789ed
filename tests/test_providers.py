"""Checks that the stand-in providers enforce the rules on which other tests rely to fail."""

import asyncio

import aiohttp
import pytest

from core.clock import DAY, HOUR, MINUTE
from tests.support.providers import weather_at

DELHI = {"latitude": "28.6", "longitude": "77.2", "hourly": "temperature_2m"}


async def get(url, query, headers=None):
    async with (
        aiohttp.ClientSession() as session,
        session.get(url, params=query, headers=headers) as response,
    ):
        is_json = response.content_type == "application/json"
        return response.status, await (response.json() if is_json else response.text())


async def test_open_meteo_counts_variables_days_and_locations_until_the_minute_changes(providers):
    url, providers.quotas, providers.now = providers.settings["open_meteo_url"], {"minute": 3}, lambda: DAY
    query = {"latitude": "1,2", "longitude": "3,4", "hourly": ",".join(["rain"] * 14), "forecast_days": "16"}

    assert (await get(url, query))[0] == 200
    assert providers.calls == pytest.approx(2 * 1.4 * 16 / 14)
    assert (await get(url, DELHI))[0] == 429
    providers.now = lambda: DAY + MINUTE
    assert (await get(url, DELHI))[0] == 200
    for wrong in ({"hourly": "temperature_3m"}, {"daily": "rain"}, {"forecast_days": "17"}):
        providers.quotas = {}
        assert (await get(url, DELHI | wrong))[0] == 400


async def test_open_meteo_refuses_a_sixth_request_at_once(providers):
    providers.delay["forecast"] = 60
    requests = [asyncio.create_task(get(providers.settings["open_meteo_url"], DELHI)) for _ in range(6)]

    [answered], waiting = await asyncio.wait(requests, return_when=asyncio.FIRST_COMPLETED)
    for request in waiting:
        request.cancel()
    await asyncio.wait(waiting)

    assert answered.result() == (429, {"error": True, "reason": "Too many concurrent requests"})


async def test_open_meteo_labels_the_hours_in_india_half_an_hour_early(providers):
    query = DELHI | {"timezone": "Asia/Kolkata", "timeformat": "unixtime"}
    hourly = (await get(providers.settings["open_meteo_url"], query))[1]["hourly"]

    expected = [weather_at("temperature_2m", 28.6, 77.2, time * 1000 + HOUR // 2) for time in hourly["time"]]
    assert hourly["temperature_2m"] == pytest.approx(expected, abs=0.06)


async def test_met_norway_needs_a_contact_and_at_most_four_decimals(providers):
    url, contact = providers.settings["met_norway_url"], {"User-Agent": "Barograph/1.0 admin@example.org"}

    assert (await get(url, {"lat": "51.5", "lon": "0"}, contact))[0] == 200
    assert (await get(url, {"lat": "51.5", "lon": "0"}, {"User-Agent": "Barograph/1.0"}))[0] == 403
    assert (await get(url, {"lat": "51.50001", "lon": "0"}, contact))[0] == 403
