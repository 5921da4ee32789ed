"""Issues access tokens, signed with the keys that are stored in the installation's database."""

import re
from collections.abc import Collection

from sqlalchemy import Connection

from core.clock import SECOND, now
from core.connections import Connections
from core.errors import BadInputError
from core.security.identity import USER_PREFIX
from gateway.auth.own_tokens import Keyring
from stores.access import partners, signing_keys

MAX_SCOPES = 32


async def issue(connections: Connections, subject: str, scopes: Collection[str] = (), ttl: int = 3600) -> str:
    """Returns an access token for the user `user:SUBJECT` that is valid for `ttl` seconds."""
    if not re.fullmatch(r"\w[\w.@+-]{0,63}", subject):
        raise BadInputError(
            f"{subject[:80]!r} cannot name a user: use up to 64 letters, digits and . _ @ + -, "
            "beginning with a letter, a digit or _"
        )
    # A scope may contain any printable ASCII character except space, `"` and `\` (RFC 6749, section 3.3).
    if len(scopes) > MAX_SCOPES or not all(re.fullmatch(r"[!#-\[\]-~]{1,100}", scope) for scope in scopes):
        raise BadInputError(f"give up to {MAX_SCOPES} scopes, each one word of up to 100 ASCII characters")
    if ttl > (max_ttl := signing_keys.LONGEST_TOKEN_LIFE // SECOND):
        raise BadInputError(f"a token lasts at most {max_ttl} seconds, which is a year")
    return (await load_keyring(connections)).user_token(USER_PREFIX + subject, scopes, now(), ttl)


async def load_keyring(connections: Connections) -> Keyring:
    """Loads the signing keys from the database, and creates the first key if there is none."""
    while not (keyring := await connections.database.read(_read_keyring)):
        await connections.database.write(signing_keys.ensure_exists, now())
    return keyring


def _read_keyring(connection: Connection) -> Keyring | None:
    if not (keys := signing_keys.list_all(connection)):
        return None
    # The first key is the active one, which signs new tokens. Partners are third-party API clients.
    return Keyring({key.id: key.secret for key in keys}, keys[0].id, partners.secret_hashes(connection))
