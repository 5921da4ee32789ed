"""Settings for providers: the external services that Barograph polls for weather data and warnings.

METAR is airport weather reports, NWS is the US National Weather Service, and CAP is the Common Alerting
Protocol, a format for feeds of official warnings.
"""

import re
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, HttpUrl, SecretStr, ValidationInfo, field_validator
from pydantic_settings import NoDecode

from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.settings.fields import Names

PROVIDERS = ("open-meteo", "met-norway", "metar", "nws", "cap")
# The keywords in `provider_locations`: locations that users have saved, locations with alert subscriptions,
# and the N most populous locations.
SAVED_LOCATIONS, SUBSCRIBED_LOCATIONS, LARGEST_PREFIX = "saved", "subscribed", "largest:"
MAX_LARGEST = 100_000
QUOTA_PERIODS = {"second": SECOND, "minute": MINUTE, "hour": HOUR, "day": DAY, "month": 31 * DAY}


class Quota(NamedTuple):
    """The number of calls that a provider allows in a period, such as 600 per minute."""

    calls: int
    per: str

    @property
    def window(self) -> Millis:
        return QUOTA_PERIODS[self.per]


def parse_quotas(items: list[str]) -> tuple[Quota, ...]:
    if items == ["off"]:
        return ()
    quotas = []
    for item in items:
        match = re.fullmatch(rf"([1-9][0-9]{{1,11}})/({'|'.join(QUOTA_PERIODS)})", item)
        if not match:
            raise ValueError(
                f"cannot read {item!r}; write off, or quotas of at least 10 calls per "
                f"{', '.join(QUOTA_PERIODS)}, as in 600/minute,10000/day"
            )
        quotas.append(Quota(int(match[1]), match[2]))
    return tuple(quotas)


class ProviderSettings(BaseModel):
    providers: Names = Field(default_factory=list)
    provider_contact: Annotated[str, Field(max_length=200, validate_default=True)] = ""
    """The administrator's email address or website, which is sent to providers in the `User-Agent` header."""
    provider_locations: Names = Field(default_factory=lambda: [SAVED_LOCATIONS])
    """The locations whose weather is polled: location ids, `saved`, `subscribed` or `largest:N`."""
    provider_interval: int = Field(default=600, ge=60, le=86_400)
    """The seconds between polls for a location's weather."""

    open_meteo_url: HttpUrl | None = None
    open_meteo_archive_url: HttpUrl | None = None
    open_meteo_air_url: HttpUrl | None = None
    open_meteo_key: SecretStr | None = None
    open_meteo_quota: Names = Field(default_factory=list)
    """Quotas such as `600/minute`, or `off`. If it is empty, the default quotas apply."""
    met_norway_url: HttpUrl | None = None
    metar_url: HttpUrl | None = None

    warning_interval: int = Field(default=60, ge=30, le=3600)
    """The seconds between polls for official warnings."""
    warning_languages: Names = Field(default_factory=lambda: ["en"])
    nws_url: HttpUrl | None = None
    cap_feeds: Annotated[list[str], NoDecode, Field(max_length=100, validate_default=True)] = []
    cap_hosts: Names = Field(default_factory=list)
    """Additional hosts that a CAP feed may link to."""

    @field_validator("cap_feeds", mode="before")
    @classmethod
    def _parse_feed_urls(cls, value: str | list[str], info: ValidationInfo) -> list[str]:
        # A URL may contain commas, so a comma separates URLs only if `http://` or `https://` follows it.
        urls = re.split(r"[\s,]+(?=https?://)|\s+", value.strip()) if isinstance(value, str) else value
        if "cap" in info.data.get("providers", ()) and not urls:
            raise ValueError("the provider cap needs the URL of at least one feed")
        return [str(HttpUrl(url)) for url in urls]

    @field_validator("providers")
    @classmethod
    def _check_provider_names(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in PROVIDERS:
                raise ValueError(f"there is no provider {name!r}; the providers are {', '.join(PROVIDERS)}")
        return list(dict.fromkeys(names))

    @field_validator("provider_contact")
    @classmethod
    def _check_contact(cls, contact: str, info: ValidationInfo) -> str:
        if info.data.get("providers") and not re.fullmatch(r"[ -~]*\w\.\w[ -~]*", contact, re.ASCII):
            raise ValueError("providers ask who is calling; set it to your email address or site, in ASCII")
        return contact.strip()

    @field_validator("provider_locations")
    @classmethod
    def _check_largest_count(cls, choices: list[str]) -> list[str]:
        for choice in choices:
            count = choice.removeprefix(LARGEST_PREFIX)
            if count != choice and not (count.isdecimal() and 1 <= int(count) <= MAX_LARGEST):
                raise ValueError(
                    f"cannot read {choice!r}; write {LARGEST_PREFIX}N, with N from 1 to {MAX_LARGEST}"
                )
        return choices

    @field_validator("open_meteo_quota")
    @classmethod
    def _check_quota(cls, items: list[str]) -> list[str]:
        parse_quotas(items)
        return items
