"""Stores and validates user profiles. A user's key is their id without the `user:` prefix."""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from urllib.parse import urlsplit

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Table, Text

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError
from core.events import changes
from core.log.base import EventLog
from core.security.identity import Identity
from core.text import check_visible, has_visible_character

# Lengths in characters.
MAX_NAME = 100
MAX_EMAIL = 254
MAX_URL = 2000

users = Table(
    "users",
    metadata,
    Column("user", Key, primary_key=True),
    Column("name", Text),
    Column("avatar_url", Text),
    Column("email", Text),
    Column("units", Text),
    Column("created_at", BigInteger, nullable=False),
)


class User(msgspec.Struct, frozen=True):
    key: str
    name: str | None
    avatar_url: str | None
    email: str | None
    units: str | None
    """The user's preferred unit system, `METRIC` or `IMPERIAL`, or None if they have not chosen one."""
    created_at: Millis


def ensure(connection: Connection, identity: Identity, now: Millis) -> bool:
    """Locks the user and creates their profile if it is missing. Call it first in a user's transaction.

    Returns whether it created the profile. If so, the transaction must also call `stage_invalidation`.
    """
    lock(connection, identity.key)
    if by_keys(connection, [identity.key]):
        return False
    # These are the name, email address and avatar that the user's token carries.
    claims = identity.profile
    # Some identity providers send the email address as the name. It is discarded, because names are public.
    name = None if "@" in (claims.name or "") else _valid_or_none(checked_name, claims.name)
    avatar_url = _valid_or_none(checked_avatar_url, claims.avatar_url)
    email = claims.email if claims.email and _is_single_line(claims.email, MAX_EMAIL) else None
    rows.put_new(connection, users, [(identity.key, name, avatar_url, email, None, now)])
    return True


def lock(connection: Connection, *keys: str) -> None:
    rows.lock(connection, "users", keys)


def stage_invalidation(connection: Connection, log: EventLog, key: str) -> None:
    """Adds the cache invalidation for this user to the transaction's outbox."""
    log.stage(connection, changes.change_messages([changes.tag("user", key)]))


def update(connection: Connection, key: str, by_column: Mapping[str, str | None]) -> None:
    """Updates a user's profile. `by_column` maps each column to change to its new value."""
    if by_column:
        connection.execute(users.update().where(users.c.user == key).values(dict(by_column)))


def by_keys(connection: Connection, keys: Collection[str]) -> dict[str, User]:
    return {
        # Earlier releases stored names that have no visible character. Such a user has no name.
        key: User(key, name if name and has_visible_character(name) else None, *others)
        for key, name, *others in rows.get(connection, users, {(key,) for key in keys})
    }


def forget_user(connection: Connection, key: str) -> None:
    rows.remove(connection, users, [(key,)])


def checked_name(text: str) -> str:
    if not _is_single_line(name := text.strip(), MAX_NAME):
        raise BadInputError(f"`name` must be one line of 1 to {MAX_NAME} characters, or null to clear it")
    check_visible("`name`", name)
    return name


def checked_avatar_url(text: str) -> str:
    if not _is_web_url(url := text.strip()):
        raise BadInputError(
            f"`avatarUrl` must be an http or https URL of at most {MAX_URL:,} characters, "
            "with no spaces, quotes or password, or null to clear it"
        )
    return url


def _is_single_line(text: str, max_length: int) -> bool:
    # This rejects control characters, surrogates, and line and paragraph separators. `isprintable` would also
    # reject the zero-width joiners that Persian names and emoji need.
    return 0 < len(text) <= max_length and {"Cc", "Cs", "Zl", "Zp"}.isdisjoint(
        map(unicodedata.category, text)
    )


def _is_web_url(url: str) -> bool:
    if len(url) > MAX_URL or not url.isprintable() or not set(' "<>\\').isdisjoint(url):
        return False
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and has_host and parts.username is None


def _valid_or_none(check: Callable[[str], str], claim: str | None) -> str | None:
    """Returns None for an invalid token claim, instead of raising an error.

    Users cannot fix what their identity provider sends, so an invalid claim must not lock them out.
    """
    try:
        return check(claim) if claim else None
    except BadInputError:
        return None
