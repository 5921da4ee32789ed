import asyncio

import pytest

from core.errors import UnavailableError
from core.http.proxies import proxy_for
from gateway.auth.discovery import fetch_endpoints
from ingest.crawlers.client import fetch_url, open_session
from tests.support.asgi_server import free_port


@pytest.fixture(autouse=True)
def _no_proxy_variables(monkeypatch):
    for name in ("https_proxy", "http_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


async def test_crawlers_and_sign_in_go_through_the_proxy_and_never_show_its_password(monkeypatch):
    request_lines = []

    async def refuse(reader, writer):
        request_lines.append((await reader.readuntil(b"\r\n\r\n")).decode().partition(" HTTP")[0])
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    target = f"127.0.0.1:{free_port()}"
    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy, open_session("") as session:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:sesame@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        response = await fetch_url(session, f"https://{target}/v1/forecast", {}, {}, 0)
        with pytest.raises(UnavailableError, match=r"the proxy responded with HTTP 407$"):
            await fetch_endpoints(f"https://{target}")

    assert request_lines == [f"CONNECT {target}"] * 2
    assert (response.error, response.affects_all_locations) == ("the proxy responded with HTTP 407", True)


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("https://api.example.org/v1", "http://proxy:3128"),
        ("https://me:secret@login.inside.example:8443/", None),
        ("http://api.example.org/v1", None),
    ],
)
def test_the_proxy_depends_on_the_scheme_and_no_proxy(monkeypatch, url, proxy):
    monkeypatch.setenv("HTTPS_PROXY", "proxy:3128")
    monkeypatch.setenv("NO_PROXY", "localhost,.inside.example")
    assert proxy_for(url) == proxy
