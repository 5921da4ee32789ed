"""Builds the raw bytes of HTTP, WebSocket and gRPC requests. Tests and benchmarks use them to send partial or
malformed requests, which a client library would not send.
"""

import struct
from collections.abc import Mapping

from ingest.endpoints.grpc import SERVICE

# The request headers that open a GraphQL WebSocket.
UPGRADE = {
    "upgrade": "websocket",
    "connection": "upgrade",
    "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "sec-websocket-version": "13",
    "sec-websocket-protocol": "graphql-transport-ws",
}
# WebSocket opcodes.
TEXT, CONTINUATION, PING = 1, 0, 9
# HTTP/2 frame types.
DATA, HEADERS, SETTINGS, WINDOW_UPDATE = 0, 1, 4, 8
_END_HEADERS_FLAG = 4
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def head(line: str, headers: Mapping[str, object] = {}) -> bytes:
    """Returns an HTTP request line and headers. `line` is the method and the target, such as
    "GET /healthz".
    """
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{line} HTTP/1.1\r\nhost: localhost\r\n{fields}\r\n".encode()


def post_head(path: str, length: int, headers: Mapping[str, object] = {}) -> bytes:
    return head(f"POST {path}", {"content-type": "application/json", "content-length": length, **headers})


def frame_head(length: int, opcode: int = TEXT, *, is_final: bool = True) -> bytes:
    """Returns the header of a WebSocket frame. Its masking key is zero, so the payload can
    follow unchanged.
    """
    first_byte = is_final << 7 | opcode
    # 0x80 marks the frame as masked. 126 and 127 announce a 16-bit and a 64-bit length.
    if length < 126:
        return struct.pack("!BB4x", first_byte, 0x80 | length)
    if length < 2**16:
        return struct.pack("!BBH4x", first_byte, 0x80 | 126, length)
    return struct.pack("!BBQ4x", first_byte, 0x80 | 127, length)


def frame(payload: bytes, opcode: int = TEXT, *, is_final: bool = True) -> bytes:
    return frame_head(len(payload), opcode, is_final=is_final) + payload


def http2_frame(kind: int, stream: int, payload: bytes = b"", flags: int = 0) -> bytes:
    return len(payload).to_bytes(3) + struct.pack("!BBI", kind, flags, stream) + payload


def grpc_call(method: str, key: str, stream: int = 1) -> bytes:
    """Returns the HTTP/2 HEADERS frame that starts a gRPC call, with the headers encoded as HPACK literals.

    `key` is a weather station's API key.
    """
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/{SERVICE}/{method}",
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
        "authorization": f"Bearer {key}",
    }
    block = "".join(f"\0{len(name):c}{name}{len(value):c}{value}" for name, value in fields.items())
    return http2_frame(HEADERS, stream, block.encode(), flags=_END_HEADERS_FLAG)
