"""The OAuth client credentials grant (RFC 6749 §4.4), implemented with Authlib.

A partner (another service that calls the API) uses it to exchange its id and secret for an access token.
"""

from collections.abc import Mapping
from hashlib import sha256
from hmac import compare_digest
from typing import Any, NamedTuple

from authlib.oauth2.rfc6749 import AuthorizationServer, ClientCredentialsGrant, ClientMixin, OAuth2Request
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload

from core.clock import Millis
from gateway.auth.own_tokens import Keyring


class TokenResponse(NamedTuple):
    status: int
    body: Any


def grant(
    keyring: Keyring, form: Mapping[str, str], authorization: str | None, now: Millis, seconds: int
) -> TokenResponse:
    """Checks the client's id and secret, and responds with a token valid for `seconds`, or an OAuth error."""

    def token(client: _Client, request: object = None, **_: object) -> dict[str, Any]:
        access_token = keyring.partner_token(client.name, now, seconds)
        return {"access_token": access_token, "token_type": "Bearer", "expires_in": seconds, "scope": ""}

    server = _Server(keyring)
    server.register_grant(_Grant)
    server.register_token_generator("default", token)
    return server.create_token_response(_Request(form, authorization))


class _Client(ClientMixin):
    def __init__(self, name: str, secret_hash: str) -> None:
        self.name = name
        self._secret_hash = secret_hash

    def check_client_secret(self, client_secret: str) -> bool:
        return compare_digest(sha256(client_secret.encode()).hexdigest(), self._secret_hash)

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return True

    def check_grant_type(self, grant_type: str) -> bool:
        return True

    def get_allowed_scope(self, scope: str | None) -> str:
        """Partners get no scopes, whatever they request."""
        return ""


class _Grant(ClientCredentialsGrant[_Client, None]):
    TOKEN_ENDPOINT_AUTH_METHODS = ["client_secret_basic", "client_secret_post"]  # noqa: RUF012


class _Request(OAuth2Request[_Client, None]):
    def __init__(self, form: Mapping[str, str], authorization: str | None) -> None:
        # Authlib requires an HTTPS URL here. The URL is a placeholder, because a proxy terminates TLS.
        super().__init__("POST", "https://barograph/", headers={"Authorization": authorization or ""})
        self.payload = BasicOAuth2Payload(form)

    @property
    def form(self) -> Mapping[str, str]:
        return self.payload.data


class _Server(AuthorizationServer[_Client, None, TokenResponse]):
    def __init__(self, keyring: Keyring) -> None:
        super().__init__()
        self._partners = keyring.partners

    def query_client(self, client_id: str) -> _Client:
        # An unknown client gets an empty hash, which no secret matches, so the response is the same as for a
        # wrong secret.
        return _Client(client_id, self._partners.get(client_id, ""))

    def create_oauth2_request(self, request: _Request) -> _Request:
        return request

    def handle_response(self, status: int | None, body: Any, headers: list[tuple[str, str]]) -> TokenResponse:
        return TokenResponse(status or 200, body)

    def save_token(self, token: dict[str, Any], request: OAuth2Request[_Client, None]) -> None:
        """Does nothing, because tokens are signed and do not need to be stored."""

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Does nothing, because Barograph uses none of Authlib's signals."""
