"""Tests the demo's simulated stations."""

import socket

import aiohttp

from barograph.demo import stations


async def test_an_upload_that_times_out_is_left_for_a_retry(caplog):
    # The socket accepts connections, but nothing ever responds.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout(total=0.05)) as session:
            assert await stations._send(session, stations.SimulatedStation(None, "key"), []) is None
    assert "will try again" in caplog.text
