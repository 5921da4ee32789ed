"""Tokens and sign-in."""

from ipaddress import ip_address
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator, model_validator

from core.settings.spelling import PREFIX, Names, check_needs

_DEPENDENCIES = [
    ("oidc_client_id", "oidc_issuer"),
    ("oidc_client_id", "public_url"),
    ("oidc_client_secret", "oidc_client_id"),
    ("oidc_audience", "oidc_issuer"),
    ("oidc_jwks_url", "oidc_issuer"),
    ("oidc_operators", "oidc_issuer"),
]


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


SecureUrl = Annotated[str, AfterValidator(secure_url)]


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
        check_needs(self, _DEPENDENCIES)
        if self.oidc_issuer and not (self.oidc_audience or self.oidc_client_id):
            raise ValueError(
                f"{PREFIX}OIDC_ISSUER needs {PREFIX}OIDC_AUDIENCE for bearer tokens, "
                f"or {PREFIX}OIDC_CLIENT_ID for sign-in"
            )
        return self
