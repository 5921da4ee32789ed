"""Rate limits, proxies and origins."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, PositiveFloat, PositiveInt, field_validator

from core.rates.rate import OFF, parse_rate
from core.settings.spelling import Names, Networks

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


def _check_rate(text: str) -> str:
    parse_rate(text)
    return text


RateText = Annotated[str, AfterValidator(_check_rate)]


class CallerSettings(BaseModel):
    """Rate limits, trusted proxies and CORS origins."""

    rate_limit_anonymous: RateText = "600/minute"
    rate_limit_user: RateText = "6000/minute"
    rate_limit_partner: RateText = "60000/minute"
    rate_limit_station: RateText = "600/minute"
    rate_limit_failed_sign_ins: RateText | None = None
    rate_limit_cost_per_request: PositiveInt = 1_000
    rate_limit_redis_timeout: PositiveFloat = 0.5
    trusted_proxies: Networks = []
    cors_origins: Names = []
    """Each item is `*`, or an origin as a browser sends it in the `Origin` header."""

    @property
    def failed_sign_in_rate(self) -> str:
        """By default this limit is off whenever the anonymous limit is off.

        Both count by address, and an operator who turns off one, for example behind another gateway, wants
        neither.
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
