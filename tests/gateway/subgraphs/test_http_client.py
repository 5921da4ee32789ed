"""Tests the HTTP client for subgraph fetches, against a server that sends scripted bytes."""

import asyncio
import gzip
import re
import ssl
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gateway.subgraphs import http_client
from gateway.subgraphs.http_client import HttpClient, HttpError, HttpResponse

pytestmark = pytest.mark.timeout(60)

OK = b"HTTP/1.1 200 OK\r\n"
HANG_UP = object()


def http_response(body, headers=b""):
    return OK + headers + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


class ScriptedServer:
    """Responds to each request with the next of `responses`, each of which is a list of pieces to send."""

    def __init__(self, responses):
        self.responses = iter(responses)
        self.requests = []
        self.writers = []

    async def serve(self, reader, writer):
        self.writers.append(writer)
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                self.requests.append(
                    head + await reader.readexactly(int(re.search(rb"length: (\d+)", head)[1]))
                )
                for piece in next(self.responses):
                    if piece is HANG_UP:
                        writer.close()
                    elif isinstance(piece, asyncio.Event):
                        await piece.wait()
                    else:
                        writer.write(piece)
                        await asyncio.sleep(0)


@asynccontextmanager
async def scripted(*responses, url="http://127.0.0.1:{}/graphql", tls=None):
    script = ScriptedServer(responses)
    server = await asyncio.start_server(script.serve, "127.0.0.1", 0, ssl=tls)
    client = HttpClient(url.format(server.sockets[0].getsockname()[1]), 1000)
    try:
        yield client, script
    finally:
        client.close()
        server.close()
        for writer in script.writers:
            writer.transport.abort()
        await asyncio.sleep(0)


async def body_from(client):
    return (await client.post({}, b"{}")).body


CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nfi\r\n2\r\nne\r\n0\r\n\r\n"
VALID = {
    "by length": ([http_response(b"fine")], 1),
    "in chunks, a byte at a time": ([bytes([byte]) for byte in CHUNKED], 1),
    "compressed": ([http_response(gzip.compress(b"fine"), b"Content-Encoding: GZIP\r\n")], 1),
    "after early hints": ([b"HTTP/1.1 103 Early Hints\r\n\r\n", http_response(b"fine")], 1),
    "ended by closing the connection": ([b"HTTP/1.0 200 OK\r\n\r\nfi", b"ne", HANG_UP], 2),
    "with Connection: close": ([http_response(b"fine", b"Connection: close\r\n")], 2),
    "followed by an unrequested response": ([http_response(b"fine") + http_response(b"stray")], 2),
}


@pytest.mark.parametrize("kind", VALID)
async def test_a_response_is_read_and_its_connection_is_reused_only_if_that_is_safe(kind):
    pieces, connections = VALID[kind]
    async with scripted(pieces, [http_response(b"next")]) as (client, script):
        assert [await body_from(client), await body_from(client)] == [b"fine", b"next"]
        assert len(script.writers) == connections


BROKEN = {
    "nothing": ([HANG_UP], "closed the connection"),
    "half a body": ([http_response(b"fine")[:-1], HANG_UP], "closed the connection"),
    "half the chunks": ([CHUNKED[:-5], HANG_UP], "closed the connection"),
    "another protocol": ([b"SSH-2.0\r\n"], "not HTTP"),
    "endless headers": ([OK + b"x: " + b"y" * 2000], "larger than"),
    "invalid gzip": ([http_response(b"fine", b"Content-Encoding: gzip\r\n")], "not gzip"),
}


@pytest.mark.parametrize("kind", BROKEN)
async def test_a_broken_response_raises_without_a_retry_and_does_not_affect_the_next_request(kind):
    pieces, reason = BROKEN[kind]
    async with scripted(pieces, [http_response(b"next")]) as (client, _):
        with pytest.raises(HttpError, match=reason):
            await body_from(client)
        assert await body_from(client) == b"next"


async def test_the_late_response_to_a_cancelled_request_is_discarded():
    late = asyncio.Event()
    async with scripted([late, http_response(b"late")], [http_response(b"next")]) as (client, script):
        first = asyncio.create_task(body_from(client))
        while not script.requests:  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        first.cancel()
        await asyncio.wait([first])
        late.set()
        assert await body_from(client) == b"next"


async def test_a_connection_that_has_been_idle_too_long_is_not_reused(monkeypatch):
    monkeypatch.setattr(http_client, "IDLE_SECONDS", -1)
    async with scripted([http_response(b"1")], [http_response(b"2")]) as (client, script):
        assert [await body_from(client), await body_from(client)] == [b"1", b"2"]
        assert len(script.writers) == 2


async def test_a_request_carries_the_urls_path_host_and_password():
    response = [http_response(b"1", b"Content-Type: Application/JSON; charset=utf-8\r\n")]
    async with scripted(response, url="http://me:s%40fe@127.0.0.1:{}/a b?c=d") as (client, script):
        assert await client.post({"tenant": "a"}, b"{}") == HttpResponse(200, "application/json", b"1")
    first, host, *rest = script.requests[0].split(b"\r\n")
    assert first == b"POST /a%20b?c=d HTTP/1.1"
    assert re.fullmatch(rb"host: 127\.0\.0\.1:\d+", host)
    assert {b"authorization: Basic bWU6c0BmZQ==", b"tenant: a", b"{}"} <= set(rest)


@pytest.mark.parametrize("headers", [{"a": "b\r\nc: d"}, {"a": "b\n"}, {"a b": "c"}, {"": "c"}])
async def test_a_header_cannot_break_out_of_its_line(headers):
    async with scripted() as (client, script):
        with pytest.raises(HttpError, match="header"):
            await client.post(headers, b"{}")
        assert not script.writers


@pytest.mark.parametrize("url", ["graphql", "ftp://127.0.0.1/", "http://127.0.0.1:port/", "http://"])
async def test_a_bad_url_is_reported(url):
    with pytest.raises(HttpError, match="URL"):
        await body_from(HttpClient(url, 1000))


async def test_https_needs_a_certificate_that_is_trusted_and_for_that_host(tmp_path, monkeypatch):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, day, pem = datetime.now(UTC), timedelta(days=1), serialization.Encoding.PEM
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (file := tmp_path / "own.pem").write_bytes(certificate.public_bytes(pem) + secret)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(file)

    async def twice(host):
        async with scripted(
            [http_response(b"1")], [http_response(b"2")], url=f"https://{host}:{{}}", tls=tls
        ) as (client, _):
            return [await body_from(client), await body_from(client)]

    with pytest.raises(ssl.SSLCertVerificationError):
        await twice("localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    assert await twice("localhost") == [b"1", b"2"]
    with pytest.raises(ssl.SSLCertVerificationError):
        await twice("127.0.0.1")
