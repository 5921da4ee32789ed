"""Browser sign-in, using OpenID Connect's authorization code flow with PKCE.

The issuer is the external identity provider. All state is stored in signed cookies, so any gateway process
can handle any step of a sign-in.
"""

import asyncio
import logging
import re
from collections.abc import Mapping
from secrets import token_urlsafe
from typing import Self

import msgspec
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc.errors import JoseError

from core.clock import SECOND, now
from core.errors import BarographError, UnavailableError
from core.http.asgi import Scope
from core.settings import Settings
from core.settings.access import AuthSettings
from gateway.auth import claims, cookies, discovery, forms
from gateway.auth.browser import FailedSignInError, Redirect, validate_return_url
from gateway.auth.issuer import REFRESH_SECONDS, Issuer
from gateway.auth.own_tokens import AccessClaims, OwnTokens
from gateway.auth.refreshing_cache import RefreshingCache
from gateway.auth.signed_token import LEEWAY_SECONDS, Claims, InvalidTokenError, SignedToken

# How long a user has to complete a sign-in.
ATTEMPT_SECONDS = 900
# Each browser tab's attempt has its own cookie, and too many would exceed a proxy's limit on header size.
MAX_ATTEMPTS = 3
_ATTEMPT_AUDIENCE = "barograph:sign-in"

logger = logging.getLogger(__name__)


class SignInError(BarographError):
    """A sign-in failed. The message is safe to show to the user."""


class SignInAttempt(msgspec.Struct, frozen=True):
    """The state of one sign-in, stored in a signed cookie while the browser is at the issuer."""

    state: str
    nonce: str
    verifier: str
    return_to: str

    @classmethod
    def new(cls, return_to: str) -> Self:
        return cls(token_urlsafe(16), token_urlsafe(16), token_urlsafe(32), return_to)


class _TokenResponse(msgspec.Struct, frozen=True):
    id_token: str | None = None
    access_token: str | None = None
    error: str = "no ID token"


class CodeFlow:
    """The client side of the authorization code flow. Authlib builds requests and validates ID tokens."""

    def __init__(self, issuer: Issuer, client_id: str, redirect_uri: str, settings: AuthSettings) -> None:
        self._endpoint_cache = RefreshingCache(
            "the issuer's endpoints", lambda: discovery.fetch_endpoints(issuer.url), discovery.TIMEOUT_SECONDS
        )
        self._issuer = issuer
        self._client_id = client_id
        self._redirect_uri = redirect_uri
        self._settings = settings

    async def keep_refreshing(self) -> None:
        await asyncio.gather(
            self._endpoint_cache.keep_refreshing(REFRESH_SECONDS), self._issuer.keep_refreshing()
        )

    async def start_url(self, attempt: SignInAttempt) -> str:
        endpoints = await self._endpoints()
        if not endpoints.authorization_endpoint:
            raise UnavailableError("the issuer has no authorization_endpoint")
        return prepare_grant_uri(
            endpoints.authorization_endpoint,
            self._client_id,
            "code",
            self._redirect_uri,
            list(dict.fromkeys(["openid", *self._settings.oidc_scopes])),
            attempt.state,
            nonce=attempt.nonce,
            code_challenge=create_s256_code_challenge(attempt.verifier),
            code_challenge_method="S256",
        )

    async def finish(self, attempt: SignInAttempt, parameters: Mapping[str, str]) -> AccessClaims:
        """Exchanges the code in the callback's parameters for tokens, and returns the claims for the session.

        It raises SignInError, InvalidTokenError or UnavailableError.
        """
        if parameters.get("iss", self._issuer.url) != self._issuer.url:
            raise SignInError("The response is from another issuer.")
        if parameters.get("error") == "access_denied":
            raise SignInError("The sign-in was cancelled, or your provider refused it (access_denied).")
        if "code" not in parameters:
            raise SignInError(f"The issuer did not sign you in: {parameters.get('error', 'no code')[:100]}.")
        tokens = await self._exchange_code(parameters["code"], attempt.verifier)
        id_claims = await self._validate_id_token(tokens, attempt.nonce)
        user_info = await self._user_info(tokens.access_token, id_claims["sub"])
        user_id = claims.user_id(user_info | id_claims, self._settings.oidc_subject_claim)
        claim_sets = {"ID token": id_claims} | ({"user info": user_info} if user_info else {})
        return AccessClaims(
            user_id,
            profile=claims.profile(user_info | id_claims),
            # The configured rules that make this user an operator (an administrator), if any match.
            operator_by=self._issuer.operator_rules.matching(user_id, claim_sets),
        )

    async def _endpoints(self) -> discovery.Endpoints:
        return self._endpoint_cache.value or await self._endpoint_cache.latest()

    async def _exchange_code(self, code: str, verifier: str) -> _TokenResponse:
        endpoints, secret = await self._endpoints(), self._settings.oidc_client_secret
        if not endpoints.token_endpoint:
            raise UnavailableError("the issuer has no token_endpoint")
        supports_basic = "client_secret_basic" in endpoints.token_endpoint_auth_methods_supported
        method = "none" if not secret else "client_secret_basic" if supports_basic else "client_secret_post"
        url, headers, form = ClientAuth(
            self._client_id, secret and secret.get_secret_value(), method
        ).prepare(
            "POST",
            endpoints.token_endpoint,
            {"Content-Type": "application/x-www-form-urlencoded"},
            prepare_token_request(
                "authorization_code", "", self._redirect_uri, code=code, code_verifier=verifier
            ),
        )
        return await discovery.fetch_json(url, _TokenResponse, headers, form)

    async def _validate_id_token(self, tokens: _TokenResponse, nonce: str) -> Claims:
        if not tokens.id_token:
            raise SignInError(f"The issuer rejected the code: {tokens.error[:100]}.")
        token, current_time = SignedToken(tokens.id_token), now()
        await self._issuer.verify(token, self._client_id, current_time)
        expected = {"nonce": nonce, "client_id": self._client_id, "access_token": tokens.access_token}
        try:
            CodeIDToken(token.claims, {"alg": token.header.alg}, None, expected).validate(
                current_time // SECOND, LEEWAY_SECONDS
            )
        except JoseError as error:
            raise SignInError(f"The issuer's ID token is not valid: {error.description}.") from None
        return token.claims

    async def _user_info(self, access_token: str | None, subject: str) -> Claims:
        """Fetches the user info, because some issuers provide the name and email address only there.

        These are optional, so a failure returns no claims and the sign-in continues.
        """
        url = (await self._endpoints()).userinfo_endpoint
        if not (url and access_token):
            return {}
        try:
            user_info = await discovery.fetch_json(url, Claims, {"Authorization": f"Bearer {access_token}"})
        except UnavailableError as error:
            logger.warning("signing in with the ID token's claims alone: %s", error)
            return {}
        return user_info if user_info.get("sub") == subject else {}


class SignIn:
    """The handlers of `/auth/login` and `/auth/callback`."""

    def __init__(
        self, flow: CodeFlow, own_tokens: OwnTokens, failures: forms.FailedSignIns, settings: Settings
    ) -> None:
        self._flow = flow
        self._own_tokens = own_tokens
        self._failures = failures
        self._settings = settings
        self._attempt_prefix = cookies.cookie_name("barograph_attempt_", settings)

    async def login(self, scope: Scope) -> Redirect:
        return_to = forms.parse_parameters(scope["query_string"]).get("return_to")
        attempt = SignInAttempt.new(validate_return_url(return_to, self._settings))
        url = await self._flow.start_url(attempt)
        # The keyring holds this installation's own signing keys. It is read from the database, not from a
        # cache.
        keyring = await self._own_tokens.keys.read_fresh()
        attempt_token = keyring.sign(_ATTEMPT_AUDIENCE, msgspec.to_builtins(attempt), now(), ATTEMPT_SECONDS)
        # Browsers send the oldest cookies first. All but the newest `MAX_ATTEMPTS - 1` are deleted, to make
        # room for this attempt. One response deletes at most `MAX_ATTEMPTS` of them.
        earlier_attempts = [name for name in cookies.read_cookies(scope) if self._is_attempt_cookie(name)]
        deletions = [
            self._cookie(name, "", 0) for name in earlier_attempts[: 1 - MAX_ATTEMPTS][:MAX_ATTEMPTS]
        ]
        return Redirect(
            url,
            [*deletions, self._cookie(self._attempt_prefix + attempt.state, attempt_token, ATTEMPT_SECONDS)],
        )

    async def callback(self, scope: Scope) -> Redirect:
        await self._failures.throttle_sign_in(scope)
        parameters = forms.parse_parameters(scope["query_string"])
        # Read the keys before redeeming the single-use code. If the database is down, the user then only has
        # to reload the page later.
        keyring = await self._own_tokens.keys.read_fresh()
        attempt = None
        try:
            attempt = await self._read_attempt(scope, parameters.get("state", ""))
            access = await self._flow.finish(attempt, parameters)
        except (InvalidTokenError, SignInError) as error:
            logger.info("a sign-in failed: %r", str(error))
            await self._failures.count_failed_sign_in(scope)
            raise FailedSignInError(str(error), attempt.return_to if attempt else None) from None
        seconds = self._settings.session_seconds
        name = cookies.cookie_name(cookies.SESSION_COOKIE, self._settings)
        session = self._cookie(name, keyring.access_token(access, now(), seconds), seconds)
        return Redirect(
            attempt.return_to, [session, self._cookie(self._attempt_prefix + attempt.state, "", 0)]
        )

    async def _read_attempt(self, scope: Scope, state: str) -> SignInAttempt:
        if attempt_token := cookies.read_cookies(scope).get(self._attempt_prefix + state):
            token = SignedToken(attempt_token)
            await self._own_tokens.verify(token, _ATTEMPT_AUDIENCE, now())
            attempt = msgspec.convert(token.claims, SignInAttempt)
            if attempt.state == state:
                return attempt
        raise SignInError(
            f"This sign-in was not begun in this browser, at {self._settings.public_url}, "
            f"in the last {ATTEMPT_SECONDS // 60} minutes."
        )

    def _is_attempt_cookie(self, name: str) -> bool:
        return bool(re.fullmatch(rf"{self._attempt_prefix}[\w-]+", name, re.ASCII))

    def _cookie(self, name: str, value: str, seconds: int) -> tuple[bytes, bytes]:
        return cookies.set_cookie(name, value, seconds, self._settings)
