"""A local server that stands in for Open-Meteo, MET Norway, aviationweather.gov and api.weather.gov.

Use the `providers` fixture or `async with provider_server() as server`, and give Barograph `server.settings`.
`python -m tests.support.providers` runs it alone.
"""

import pytest

from tests.support.providers.noaa import zones_at
from tests.support.providers.server import ProviderServer, provider_server, running_providers
from tests.support.providers.weather import weather_at

__all__ = ["ProviderServer", "provider_server", "providers", "running_providers", "weather_at", "zones_at"]


@pytest.fixture
def providers():
    with running_providers() as server:
        yield server
