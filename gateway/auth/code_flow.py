"""OpenID Connect's code flow with PKCE. Authlib writes the requests and judges the ID token."""

import asyncio
import logging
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
from core.settings.auth import AuthSettings
from gateway.auth import claims, discovery
from gateway.auth.issuer import REFRESH_SECONDS, Issuer
from gateway.auth.keyring import Access
from gateway.auth.mirror import Mirror
from gateway.auth.signed import LEEWAY_SECONDS, Claims, SignedToken

logger = logging.getLogger(__name__)


class SignInError(BarographError):
    """A sign-in failed. The message is safe to show to the user."""


class Attempt(msgspec.Struct, frozen=True):
    """The state of one sign-in attempt, which is stored in a signed cookie while the browser is at the
    issuer.
    """

    state: str
    nonce: str
    verifier: str
    return_to: str

    @classmethod
    def new(cls, return_to: str) -> Self:
        return cls(token_urlsafe(16), token_urlsafe(16), token_urlsafe(32), return_to)


class _Tokens(msgspec.Struct, frozen=True):
    id_token: str | None = None
    access_token: str | None = None
    error: str = "no ID token"


class CodeFlow:
    """The client side of the authorization code flow. Authlib builds requests and validates ID tokens."""

    def __init__(self, issuer: Issuer, client_id: str, redirect_uri: str, settings: AuthSettings) -> None:
        self._endpoint_cache = Mirror(
            "the issuer's endpoints", lambda: discovery.endpoints_of(issuer.url), discovery.ANSWER_SECONDS
        )
        self._issuer = issuer
        self._client_id = client_id
        self._redirect_uri = redirect_uri
        self._settings = settings

    async def follow(self) -> None:
        await asyncio.gather(self._endpoint_cache.follow(REFRESH_SECONDS), self._issuer.follow())

    async def start_url(self, attempt: Attempt) -> str:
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

    async def finish(self, attempt: Attempt, parameters: Mapping[str, str]) -> Access:
        """Exchanges the code in the callback's parameters for tokens, and returns the claims for the session.

        It raises SignInError, InvalidTokenError or UnavailableError.
        """
        if parameters.get("iss", self._issuer.url) != self._issuer.url:
            raise SignInError("The reply is from another issuer.")
        if "code" not in parameters:
            raise SignInError(f"The issuer did not sign you in: {parameters.get('error', 'no code')[:100]}.")
        tokens = await self._exchange(parameters["code"], attempt.verifier)
        id_claims = await self._checked_claims(tokens, attempt.nonce)
        user_info = await self._user_info(tokens.access_token, id_claims["sub"])
        user_id = claims.user_id(user_info | id_claims, self._settings.oidc_subject_claim)
        sources = {"ID token": id_claims} | ({"user info": user_info} if user_info else {})
        return Access(
            user_id,
            profile=claims.profile(user_info | id_claims),
            operator_by=self._issuer.operator_rules.matching(user_id, sources),
        )

    async def _endpoints(self) -> discovery.Endpoints:
        return self._endpoint_cache.value or await self._endpoint_cache.latest()

    async def _exchange(self, code: str, verifier: str) -> _Tokens:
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
        return await discovery.ask(url, _Tokens, headers, form)

    async def _checked_claims(self, tokens: _Tokens, nonce: str) -> Claims:
        if not tokens.id_token:
            raise SignInError(f"The issuer refused the code: {tokens.error[:100]}.")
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
            user_info = await discovery.ask(url, Claims, {"Authorization": f"Bearer {access_token}"})
        except UnavailableError as error:
            logger.warning("signing in with the ID token's claims alone: %s", error)
            return {}
        return user_info if user_info.get("sub") == subject else {}
