"""Settings for providers: the external services that Barograph polls for weather data and warnings.

METAR is airport weather reports, NWS is the US National Weather Service, and CAP is the Common Alerting
Protocol, a format for feeds of official warnings.
"""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, HttpUrl, SecretStr, ValidationInfo, field_validator
from pydantic_settings import NoDecode

from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.settings.fields import PREFIX, Names

PROVIDERS = ("open-meteo", "met-norway", "metar", "nws", "cap")
FORECAST_PROVIDERS = ("open-meteo", "met-norway")
# Forecast models are rerun every one to six hours, whereas an airport may report at any time.
DEFAULT_FORECAST_INTERVAL, DEFAULT_REPORT_INTERVAL = HOUR, 10 * MINUTE
# The air quality models are rerun every 12 or 24 hours.
AIR_QUALITY_INTERVAL = 6 * HOUR
# The longest that a query waits for a fetch. The rest of three seconds is for the query's own work.
MAX_FETCH_WAIT = 2500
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


def _default_providers(settings: dict[str, Any]) -> list[str]:
    if not settings.get("live"):
        return []
    return ["open-meteo", *(["met-norway"] if settings.get("provider_contact") else []), "metar", "nws"]


def _default_locations(settings: dict[str, Any]) -> list[str]:
    return [SAVED_LOCATIONS, SUBSCRIBED_LOCATIONS] if settings.get("live") else [SAVED_LOCATIONS]


class ProviderSettings(BaseModel):
    live: bool = False
    """Whether to fetch weather on demand, for any location that a client asks about."""
    provider_contact: Annotated[str, Field(max_length=200)] = ""
    """The administrator's email address or website, which is sent to providers in the `User-Agent` header."""
    providers: Names = Field(default_factory=_default_providers)
    provider_locations: Names = Field(default_factory=_default_locations)
    """The locations whose weather is polled: location ids, `saved`, `subscribed` or `largest:N`."""
    provider_interval: int | None = Field(default=None, ge=60, le=86_400)
    """The seconds between polls for a location's weather. By default it depends on the provider."""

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

    @property
    def forecast_providers(self) -> list[str]:
        """The providers of forecasts. With `live`, each is the fallback for the one before it."""
        return [name for name in self.providers if name in FORECAST_PROVIDERS]

    @property
    def forecast_interval(self) -> Millis:
        return self.provider_interval * SECOND if self.provider_interval else DEFAULT_FORECAST_INTERVAL

    @property
    def report_interval(self) -> Millis:
        """The time between polls for an airport's reports."""
        return self.provider_interval * SECOND if self.provider_interval else DEFAULT_REPORT_INTERVAL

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
    def _check_provider_names(cls, names: list[str], info: ValidationInfo) -> list[str]:
        for name in names:
            if name not in PROVIDERS:
                raise ValueError(f"there is no provider {name!r}; the providers are {', '.join(PROVIDERS)}")
        # The contact is missing from `info.data` if it is invalid, which is reported by itself.
        if "met-norway" in names and info.data.get("provider_contact") == "":
            raise ValueError(
                f"met-norway's terms require a contact; set {PREFIX}PROVIDER_CONTACT to your email address "
                "or site"
            )
        return list(dict.fromkeys(names))

    @field_validator("provider_contact")
    @classmethod
    def _check_contact(cls, contact: str) -> str:
        if contact and not re.fullmatch(r"[ -~]*\w\.\w[ -~]*", contact, re.ASCII):
            raise ValueError("it tells providers who is calling; write your email address or site, in ASCII")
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
