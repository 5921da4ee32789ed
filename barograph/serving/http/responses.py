"""Encodes status lines and headers, and the error responses that the server sends without calling a route."""

from http import HTTPStatus

from core.http.asgi import PROBLEM_JSON, Headers, problem_body

_STATUS_LINES = {
    status.value: b"HTTP/1.1 %d %b\r\n" % (status.value, status.phrase.encode()) for status in HTTPStatus
}
CONTINUE = _STATUS_LINES[100] + b"\r\n"
CLOSE = b"connection: close\r\n"
RETRY_SOON = ((b"retry-after", b"2"),)
# The response to an HTTP/2 client: an empty SETTINGS frame, then GOAWAY with the error HTTP_1_1_REQUIRED (RFC
# 9113, sections 6.8 and 7).
HTTP2_REJECTION = bytes.fromhex("000000 04 00 00000000  000008 07 00 00000000 00000000 0000000d")


def head_lines(status: int, headers: Headers) -> bytes:
    """Encodes the status line and the headers, without the empty line that ends them."""
    lines = [_STATUS_LINES.get(status) or b"HTTP/1.1 %d \r\n" % status]
    lines += [b"%b: %b\r\n" % (name, value) for name, value in headers]
    head = b"".join(lines)
    if not head.count(b"\n") == head.count(b"\r") == len(lines):
        raise ValueError("A response header holds a line break.")
    return head


def error_response(status: int, detail: str, headers: Headers = ()) -> bytes:
    """Encodes a complete problem details response that announces the closing of the connection."""
    body = problem_body(status, detail)
    all_headers = [(b"content-type", PROBLEM_JSON), (b"content-length", b"%d" % len(body)), *headers]
    return b"%b%b\r\n%b" % (head_lines(status, all_headers), CLOSE, body)
