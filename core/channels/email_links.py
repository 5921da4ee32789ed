"""Signs and verifies the links with which the recipient of an e-mail confirms the address or unsubscribes.

A token is signed with its channel's own random secret, so it stops working when the channel is removed.
"""

import hmac
import re
from enum import StrEnum
from typing import NamedTuple

from core.clock import HOUR, Millis

CONFIRMATION_HOURS = 48
CONFIRMATION_LIFETIME = CONFIRMATION_HOURS * HOUR
NEVER = 0

_TOKEN = re.compile(r"([0-9a-f]{24})-([0-9]{1,15})-([0-9a-f]{32})")


class Action(StrEnum):
    CONFIRM = "confirm"
    UNSUBSCRIBE = "unsubscribe"

    @property
    def path(self) -> str:
        return f"/v1/email/{self}"


class Token(NamedTuple):
    channel: str
    expires_at: Millis
    signature: str

    def is_signed_with(self, secret: bytes, action: Action) -> bool:
        return hmac.compare_digest(self.signature, _signature(action, self.channel, secret, self.expires_at))

    def has_expired(self, now: Millis) -> bool:
        return self.expires_at != NEVER and self.expires_at <= now


def link(public_url: str, action: Action, channel: str, secret: bytes, expires_at: Millis = NEVER) -> str:
    signature = _signature(action, channel, secret, expires_at)
    return f"{public_url}{action.path}?token={channel}-{expires_at}-{signature}"


def parse_token(text: str) -> Token | None:
    match = _TOKEN.fullmatch(text)
    return Token(match[1], int(match[2]), match[3]) if match else None


def _signature(action: Action, channel: str, secret: bytes, expires_at: Millis) -> str:
    return hmac.new(secret, f"{action} {channel} {expires_at}".encode(), "sha256").hexdigest()[:32]
