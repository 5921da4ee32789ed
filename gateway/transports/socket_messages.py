"""What a client of `graphql-transport-ws` may send, and the codes with which a socket is closed."""

from enum import IntEnum

import msgspec

from core.asgi import Message, Scope
from core.graphql_http import GraphQLRequest
from gateway.subgraph import Json

PROTOCOL = "graphql-transport-ws"
MAX_ID = 256


class Close(IntEnum):
    """The WebSocket close codes that the gateway uses."""

    IDLE = 1000
    GOING_AWAY = 1001
    TOO_MANY_MESSAGES = 1008
    TOO_LARGE = 1009
    TRY_AGAIN = 1013
    BAD_MESSAGE = 4400
    UNAUTHORIZED = 4401
    FORBIDDEN = 4403
    WRONG_PROTOCOL = 4406
    INIT_TIMEOUT = 4408
    ID_IN_USE = 4409
    SECOND_INIT = 4429
    INTERNAL_ERROR = 4500


class CloseError(Exception):
    def __init__(self, code: Close, reason: str) -> None:
        self.code = code
        self.reason = reason


class Init(msgspec.Struct, tag="connection_init"):
    payload: Json | None = None


class Ping(msgspec.Struct, tag="ping"):
    payload: Json | None = None


class Pong(msgspec.Struct, tag="pong"):
    payload: Json | None = None


class Subscribe(msgspec.Struct, tag="subscribe"):
    id: str
    payload: GraphQLRequest

    def __post_init__(self) -> None:
        if not 0 < len(self.id) <= MAX_ID:
            raise ValueError(f"`id` must have 1 to {MAX_ID} characters")


class Complete(msgspec.Struct, tag="complete"):
    id: str


ClientMessage = Init | Ping | Pong | Subscribe | Complete
_decoder: msgspec.json.Decoder[ClientMessage] = msgspec.json.Decoder(ClientMessage)


def read_message(received: Message, max_bytes: int) -> ClientMessage:
    data = received.get("bytes") or (received.get("text") or "").encode()
    if len(data) > max_bytes:
        reason = f"A message is over {max_bytes:,} bytes (BAROGRAPH_MAX_BODY_BYTES). Send less."
        raise CloseError(Close.TOO_LARGE, reason)
    try:
        return _decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CloseError(Close.BAD_MESSAGE, f"Invalid message: {error}") from None


def with_authorization(scope: Scope, init: Init) -> Scope:
    """Returns the handshake's scope with the `authorization` from the init payload added as a header.

    Browsers cannot set that header on a WebSocket handshake.
    """
    authorization = next(
        (v for name, v in (init.payload or {}).items() if name.lower() == "authorization"), None
    )
    if authorization is None or authorization == "":
        return scope
    if not (isinstance(authorization, str) and authorization.isascii() and authorization.isprintable()):
        raise CloseError(Close.BAD_MESSAGE, "Send `authorization` as the text `Bearer TOKEN`")
    value = authorization if " " in authorization else f"Bearer {authorization}"
    others = [header for header in scope["headers"] if header[0] != b"authorization"]
    return {**scope, "headers": [*others, (b"authorization", value.encode())]}
