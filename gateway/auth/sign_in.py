"""`/auth/login` and `/auth/callback`. All state is in signed cookies, so any gateway can take any step."""

import logging
import re

import msgspec

from core.asgi import Scope
from core.clock import now
from core.graphql_http import RefusedRequestError
from core.settings import Settings
from gateway.auth import cookies, forms
from gateway.auth.browser import Redirect, checked_return
from gateway.auth.code_flow import Attempt, CodeFlow, SignInError
from gateway.auth.own_tokens import OwnTokens
from gateway.auth.signed import InvalidTokenError, SignedToken

ATTEMPT_SECONDS = 900
# Each browser tab's attempt has its own cookie, and too many would exceed a proxy's limit on header size.
MAX_ATTEMPTS = 3
_ATTEMPT_AUDIENCE = "barograph:sign-in"

logger = logging.getLogger(__name__)


class SignIn:
    """The handlers of `/auth/login` and `/auth/callback`."""

    def __init__(
        self, flow: CodeFlow, own: OwnTokens, failures: forms.FailedSignIns, settings: Settings
    ) -> None:
        self._flow = flow
        self._own_tokens = own
        self._failures = failures
        self._settings = settings
        self._attempt_prefix = cookies.cookie_name("barograph_attempt_", settings)

    async def login(self, scope: Scope) -> Redirect:
        return_to = forms.parameters(scope["query_string"]).get("return_to")
        attempt = Attempt.new(checked_return(return_to, self._settings))
        url = await self._flow.start_url(attempt)
        keyring = await self._own_tokens.keys.fresh()
        attempt_token = keyring.sign(_ATTEMPT_AUDIENCE, msgspec.to_builtins(attempt), now(), ATTEMPT_SECONDS)
        # Browsers send the oldest cookies first, so the oldest attempts are the ones deleted.
        earlier_attempts = [name for name in cookies.cookies_of(scope) if self._is_attempt_cookie(name)]
        deletions = [
            self._cookie(name, "", 0) for name in earlier_attempts[: 1 - MAX_ATTEMPTS][:MAX_ATTEMPTS]
        ]
        return Redirect(
            url,
            [*deletions, self._cookie(self._attempt_prefix + attempt.state, attempt_token, ATTEMPT_SECONDS)],
        )

    async def callback(self, scope: Scope) -> Redirect:
        await self._failures.check_sign_ins(scope)
        parameters = forms.parameters(scope["query_string"])
        # Read the keys before redeeming the single-use code. If the database is down, the user then only has
        # to reload the page later.
        keyring = await self._own_tokens.keys.fresh()
        try:
            attempt = await self._read_attempt(scope, parameters.get("state", ""))
            access = await self._flow.finish(attempt, parameters)
        except (InvalidTokenError, SignInError) as error:
            logger.info("a sign-in failed: %r", str(error))
            await self._failures.count_failed_sign_in(scope)
            raise RefusedRequestError(400, f"{error} Start again at /auth/login.") from None
        seconds = self._settings.session_seconds
        name = cookies.cookie_name(cookies.SESSION, self._settings)
        session = self._cookie(name, keyring.access_token(access, now(), seconds), seconds)
        return Redirect(
            attempt.return_to, [session, self._cookie(self._attempt_prefix + attempt.state, "", 0)]
        )

    async def _read_attempt(self, scope: Scope, state: str) -> Attempt:
        if attempt_token := cookies.cookies_of(scope).get(self._attempt_prefix + state):
            token = SignedToken(attempt_token)
            await self._own_tokens.verify(token, _ATTEMPT_AUDIENCE, now())
            attempt = msgspec.convert(token.claims, Attempt)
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
