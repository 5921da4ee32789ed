"""The bytes of a response's head, and of the refusals that the server gives before any route is known."""

from http import HTTPStatus

from core.asgi import PROBLEM_JSON, Headers, problem_body

_STATUS_LINES = {
    each.value: b"HTTP/1.1 %d %b\r\n" % (each.value, each.phrase.encode()) for each in HTTPStatus
}
CONTINUE = _STATUS_LINES[100] + b"\r\n"
CLOSE = b"connection: close\r\n"
RETRY_SOON = ((b"retry-after", b"2"),)
# An empty SETTINGS frame, then GOAWAY with the error HTTP_1_1_REQUIRED (RFC 9113, sections 6.8 and 7).
HTTP2_REFUSAL = bytes.fromhex("000000 04 00 00000000  000008 07 00 00000000 00000000 0000000d")


def head_lines(status: int, headers: Headers) -> bytes:
    """Without the empty line that ends a head."""
    lines = [_STATUS_LINES.get(status) or b"HTTP/1.1 %d \r\n" % status]
    lines += [b"%b: %b\r\n" % (name, value) for name, value in headers]
    head = b"".join(lines)
    if not head.count(b"\n") == head.count(b"\r") == len(lines):
        raise ValueError("A response header holds a line break.")
    return head


def refusal(status: int, detail: str, headers: Headers = ()) -> bytes:
    body = problem_body(status, detail)
    described = [(b"content-type", PROBLEM_JSON), (b"content-length", b"%d" % len(body)), *headers]
    return b"%b%b\r\n%b" % (head_lines(status, described), CLOSE, body)
