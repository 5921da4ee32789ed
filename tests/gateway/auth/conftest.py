import aiohttp
import pytest

from tests.gateway.auth.outside import outside_issuer


@pytest.fixture
async def outside():
    async with outside_issuer() as issuer:
        yield issuer


@pytest.fixture
async def http():
    # Without `unsafe`, the cookie jar ignores cookies from an IP address.
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        yield session
