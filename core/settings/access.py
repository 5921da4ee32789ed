"""Settings that control access to the API: authentication, rate limits, trusted proxies and CORS.

A partner is another service that calls the API, and a station is a weather station that sends readings.
"""

import re
from ipaddress import ip_address
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)

from core.rates.rate import OFF, parse_rate
from core.settings.fields import PREFIX, Names, Networks, check_dependencies

# Each pair is a setting and another setting that it requires.
_DEPENDENCIES = [
    ("oidc_client_id", "oidc_issuer"),
    ("oidc_client_id", "public_url"),
    ("oidc_client_secret", "oidc_client_id"),
    ("oidc_audience", "oidc_issuer"),
    ("oidc_jwks_url", "oidc_issuer"),
    ("oidc_operators", "oidc_issuer"),
]
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


def secure_url(url: str) -> str:
    """Requires HTTPS, except on localhost, because keys and secrets are exchanged with this URL."""
    parts = urlsplit(url)
    if parts.hostname and (parts.scheme == "https" or (parts.scheme == "http" and _is_local(parts.hostname))):
        return url
    raise ValueError("the address must begin with https://, or with http:// on localhost")


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_rate(text: str) -> str:
    parse_rate(text)
    return text


SecureUrl = Annotated[str, AfterValidator(secure_url)]
RateText = Annotated[str, AfterValidator(_check_rate)]


class AuthSettings(BaseModel):
    """Access tokens, and sign-in with an OpenID Connect provider."""

    public_url: str | None = None
    """The URL at which browsers reach this installation."""
    oidc_issuer: SecureUrl | None = None
    oidc_jwks_url: SecureUrl | None = None
    oidc_audience: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: Names = ["openid", "profile", "email"]
    oidc_subject_claim: str = "sub"
    oidc_operators: Names = []
    """Rules of the form `CLAIM=VALUE`. A user whose token matches one is an operator (an administrator)."""
    session_seconds: int = Field(default=24 * 3600, ge=60, le=90 * 24 * 3600)
    partner_token_seconds: int = Field(default=900, ge=1, le=24 * 3600)

    @field_validator("public_url")
    @classmethod
    def _normalize_public_url(cls, url: str | None) -> str | None:
        """Lowercases the host and removes a default port, to match browsers' `Origin` headers."""
        if url is None:
            return None
        parts = urlsplit(url)
        default_port = {"http": 80, "https": 443}.get(parts.scheme)
        if not (default_port and parts.hostname and url.isascii()) or parts.query or "@" in parts.netloc:
            raise ValueError("write it in ASCII, like https://weather.example.org")
        host = parts.netloc.lower().removesuffix(f":{default_port}")
        return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"

    @field_validator("oidc_operators")
    @classmethod
    def _check_operator_rules(cls, rules: list[str]) -> list[str]:
        for rule in rules:
            if not all(rule.partition("=")):
                raise ValueError(f"write {rule} as CLAIM=VALUE, such as email=ann@example.org or groups=ops")
        return rules

    @model_validator(mode="after")
    def _check_oidc_is_complete(self) -> Self:
        check_dependencies(self, _DEPENDENCIES)
        if self.oidc_issuer and not (self.oidc_audience or self.oidc_client_id):
            raise ValueError(
                f"{PREFIX}OIDC_ISSUER needs {PREFIX}OIDC_AUDIENCE for bearer tokens, "
                f"or {PREFIX}OIDC_CLIENT_ID for sign-in"
            )
        return self


class CallerSettings(BaseModel):
    """Rate limits, trusted proxies and CORS origins."""

    rate_limit_anonymous: RateText = "600/minute"
    rate_limit_user: RateText = "6000/minute"
    rate_limit_partner: RateText = "60000/minute"
    rate_limit_station: RateText = "600/minute"
    rate_limit_fetches: RateText = "120/hour"
    """How many locations one anonymous caller or user may have fetched from providers on demand."""
    rate_limit_failed_sign_ins: RateText | None = None
    rate_limit_cost_per_request: PositiveInt = 1_000
    """A caller's limit on total query cost is this number times their limit on requests."""
    rate_limit_redis_timeout: PositiveFloat = 0.5
    """In seconds. Processes share their rate limit counts through Redis."""
    trusted_proxies: Networks = []
    cors_origins: Names = []
    """Each item is `*`, or an origin as a browser sends it in the `Origin` header."""

    @property
    def failed_sign_in_rate(self) -> str:
        """The limit on failed sign-ins. By default it is off whenever the anonymous limit is off.

        Both limits count by client address. An administrator who turns the anonymous limit off, for example
        because all requests come from another gateway, needs this one off too.
        """
        return self.rate_limit_failed_sign_ins or (
            "30/minute" if parse_rate(self.rate_limit_anonymous) else OFF
        )

    def unlimited_unless_set(self) -> Self:
        """Returns a copy in which the request rate limits that were not set explicitly are off."""
        names = {f"rate_limit_{kind}" for kind in ("anonymous", "user", "partner", "station")}
        return self.model_copy(update=dict.fromkeys(names - self.model_fields_set, OFF))

    @field_validator("cors_origins")
    @classmethod
    def _normalize_origins(cls, raw_origins: list[str]) -> list[str]:
        origins = [_DEFAULT_PORT.sub(r"\1\2", origin.lower().removesuffix("/")) for origin in raw_origins]
        for origin in origins:
            if origin != "*" and not _ORIGIN.fullmatch(origin):
                raise ValueError(f"{origin} is neither * nor an origin such as https://app.example.com")
        return origins
