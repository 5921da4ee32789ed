import json

import pytest

from core.http.asgi import BodyTooLargeError, ClientGoneError, header, read_body, respond_problem


def fake_receive(*messages):
    pending = list(messages)

    async def receive():
        return pending.pop(0)

    return receive


def chunk(body, more=True):
    return {"type": "http.request", "body": body, "more_body": more}


def test_a_header_is_found_by_name():
    scope = {"headers": [(b"host", b"a"), (b"accept", b"b")]}
    assert header(scope, b"accept") == "b"
    assert header(scope, b"cookie") is None


async def test_a_body_of_exactly_the_limit_is_read_whole():
    receive = fake_receive(chunk(b"ab"), chunk(b"cd", more=False))
    assert await read_body({"headers": []}, receive, 4) == b"abcd"


async def test_a_declared_length_over_the_limit_is_rejected_before_reading():
    with pytest.raises(BodyTooLargeError, match="4 bytes"):
        await read_body({"headers": [(b"content-length", b"9")]}, fake_receive(), 4)


async def test_a_body_without_a_length_is_rejected_as_soon_as_it_exceeds_the_limit():
    with pytest.raises(BodyTooLargeError):
        await read_body({"headers": []}, fake_receive(chunk(b"abc"), chunk(b"de")), 4)


async def test_a_disconnect_in_the_middle_of_a_body_is_an_error():
    with pytest.raises(ClientGoneError):
        await read_body({"headers": []}, fake_receive(chunk(b"ab"), {"type": "http.disconnect"}), 4)


async def test_a_problem_carries_its_members_and_headers():
    sent = []

    async def send(message):
        sent.append(message)

    await respond_problem(send, 503, "Try again.", [(b"retry-after", b"1")], item=3)
    start, body = sent
    assert start["status"] == 503
    assert dict(start["headers"]) == {
        b"content-type": b"application/problem+json",
        b"content-length": str(len(body["body"])).encode(),
        b"retry-after": b"1",
    }
    assert json.loads(body["body"]) == {
        "title": "Service Unavailable",
        "status": 503,
        "detail": "Try again.",
        "item": 3,
    }
