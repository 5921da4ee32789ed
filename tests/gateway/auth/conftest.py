import aiohttp
import pytest

from tests.gateway.auth.fake_issuer import serve_fake_issuer


@pytest.fixture
async def fake_issuer():
    async with serve_fake_issuer() as issuer:
        yield issuer


@pytest.fixture
async def http():
    # Without `unsafe`, the cookie jar ignores cookies from an IP address.
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        yield session
