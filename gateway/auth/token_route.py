"""`POST /oauth/token`, which issues access tokens for OAuth client credentials.

Its callers are partners: other services that call the API. Error responses follow RFC 6749.
"""

import msgspec

from core.clock import now
from core.errors import UnavailableError
from core.http.asgi import (
    BodyTooLargeError,
    ClientGoneError,
    Headers,
    Receive,
    Scope,
    Send,
    header,
    read_body,
    respond,
)
from core.http.graphql import RejectedRequestError
from gateway.auth import forms
from gateway.auth.own_tokens import OwnTokens

_FORM_MEDIA_TYPE = "application/x-www-form-urlencoded"
_OAUTH_ERRORS_BY_STATUS = {401: "invalid_client", 429: "slow_down", 503: "temporarily_unavailable"}


class TokenRoute:
    def __init__(self, own_tokens: OwnTokens, failures: forms.FailedSignIns, token_seconds: int) -> None:
        self._own_tokens = own_tokens
        self._failures = failures
        self._token_seconds = token_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers: Headers = ()
        try:
            status, body = await self._issue_token(scope, receive)
        except ClientGoneError:
            return
        except RejectedRequestError as error:
            status, headers = error.status, error.headers
            body = {
                "error": _OAUTH_ERRORS_BY_STATUS.get(status, "invalid_request"),
                "error_description": str(error),
            }
        await respond(send, status, msgspec.json.encode(body), headers=[forms.NO_STORE, *headers])

    async def _issue_token(self, scope: Scope, receive: Receive) -> tuple[int, object]:
        # Most installations have no partners. This lazy import saves them from loading Authlib.
        from gateway.auth.client_credentials import grant

        forms.require_method(scope, "POST")
        await self._failures.throttle_sign_in(scope)
        form = await _read_form(scope, receive)
        try:
            # The keyring holds the signing keys and the partners' credentials. A cached one is never used
            # here, or a gateway that has lost its database connection would keep issuing tokens to a revoked
            # partner.
            keyring = await self._own_tokens.keys.read_fresh()
        except UnavailableError:
            raise RejectedRequestError(503, "No token can be issued just now.", [forms.RETRY_SOON]) from None
        response = grant(keyring, form, header(scope, b"authorization"), now(), self._token_seconds)
        if response.body.get("error") == "invalid_client":
            await self._failures.count_failed_sign_in(scope)
            raise RejectedRequestError(
                401,
                "The client's id and secret are missing, wrong or revoked. "
                "Send them by HTTP Basic, or as client_id and client_secret.",
                [(b"www-authenticate", b'Basic realm="barograph"')],
            )
        return response


async def _read_form(scope: Scope, receive: Receive) -> dict[str, str]:
    if (header(scope, b"content-type") or "").partition(";")[0].strip().lower() != _FORM_MEDIA_TYPE:
        raise RejectedRequestError(400, f"Send grant_type=client_credentials as {_FORM_MEDIA_TYPE}.")
    try:
        form = forms.parse_parameters(await read_body(scope, receive, forms.MAX_FORM_BYTES))
    except BodyTooLargeError as error:
        raise RejectedRequestError(413, str(error)) from None
    if "grant_type" not in form:
        raise RejectedRequestError(400, "Send grant_type=client_credentials.")
    return form
