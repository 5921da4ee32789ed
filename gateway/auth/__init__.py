"""Authentication in the gateway: OAuth, OpenID Connect and session cookies.

This package turns a bearer token or a cookie into an `Identity`. Subgraphs receive only that identity.
"""

from gateway.auth.authenticator import Authenticator
from gateway.auth.cookies import session_token
from gateway.auth.signed_token import InvalidTokenError

__all__ = ["Authenticator", "InvalidTokenError", "session_token"]
