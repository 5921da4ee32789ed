"""Loads Barograph's settings from `BAROGRAPH_*` environment variables.

The other modules of this package define the fields by subject, and `Settings` combines them. Every setting is
described in docs/reference/settings.md.
"""

import logging
import os
from collections.abc import Callable
from typing import Any

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from core.errors import BadInputError
from core.settings.access import AuthSettings, CallerSettings
from core.settings.alerts import AlertSettings, DeliverySettings, ForecastAlertSettings
from core.settings.console import ConsoleSettings
from core.settings.fields import PREFIX
from core.settings.gateway import CacheSettings, GatewaySettings, PersistedQuerySettings, SubscriptionSettings
from core.settings.mail import MailSettings
from core.settings.process import ClientSettings, LogSettings, ShutdownSettings
from core.settings.providers import ProviderSettings
from core.settings.retention import ArchiveSettings, RetentionSettings, TrendingSettings
from core.settings.servers import ServerSettings
from core.settings.suggestions import closest_names, names_with_same_prefix

# Variables that have the prefix but are not settings. The tests and benchmarks read them.
_OTHER_VARIABLES = {"TEST_SERVERS", "TEST_BROWSER_TIMEOUT_MS"}
_MAX_NAMES_LISTED = 12

logger = logging.getLogger(__name__)


class Settings(
    AlertSettings,
    PersistedQuerySettings,
    CacheSettings,
    CallerSettings,
    ClientSettings,
    ConsoleSettings,
    AuthSettings,
    DeliverySettings,
    MailSettings,
    SubscriptionSettings,
    ForecastAlertSettings,
    TrendingSettings,
    ArchiveSettings,
    GatewaySettings,
    ProviderSettings,
    RetentionSettings,
    ShutdownSettings,
    ServerSettings,
    LogSettings,
    BaseSettings,
):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    min_population: int = Field(default=1000, ge=500)
    """The population of the smallest towns that are loaded as locations."""


def load_settings(start_logging: Callable[[Settings], None] | None = None, **overrides: Any) -> Settings:
    """Reads the settings, and logs a warning for each `BAROGRAPH_*` variable that is not one of them.

    `start_logging` is called before the warnings, so that they use the configured log format. They are
    logged even if the settings are invalid, because a misspelled name may be the cause. `overrides`
    come from command-line flags, and take precedence over the variables.
    """
    try:
        settings = _read_settings(overrides)
        if start_logging:
            start_logging(settings)
        return settings
    finally:
        _warn_about_unknown_variables()


def _read_settings(overrides: dict[str, Any]) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        # The message omits the value, because it may contain a password.
        problem = error.errors()[0]
        name = f"{PREFIX}{problem['loc'][0]}".upper() if problem["loc"] else "settings"
        raise BadInputError(f"{name}: {problem['msg'].removeprefix('Value error, ')}") from None
    except SettingsError as error:
        raise BadInputError(f"{error}: write this setting as a JSON object") from None


def _warn_about_unknown_variables() -> None:
    setting_names = {name.upper() for name in Settings.model_fields}
    # pydantic-settings ignores the case of variable names, so this check does too.
    variables = {variable.upper() for variable in os.environ}
    names = {variable.removeprefix(PREFIX) for variable in variables if variable.startswith(PREFIX)}
    for name in sorted(names - setting_names - _OTHER_VARIABLES):
        # The log filter drops a warning as a repeat if its first argument is the same as in a recent one. The
        # name is therefore passed first, so that every unknown name is logged.
        logger.warning(
            f"{PREFIX}%s is not a setting and is ignored. %s", name, _suggestion(name, setting_names)
        )


def _suggestion(unknown: str, setting_names: set[str]) -> str:
    closest = closest_names(unknown, setting_names)
    if 0 < len(closest) <= _MAX_NAMES_LISTED:
        return f"Did you mean {' or '.join(PREFIX + name for name in closest)}?"
    related = names_with_same_prefix(unknown, setting_names)
    if 0 < len(related) <= _MAX_NAMES_LISTED:
        return f"Related settings: {', '.join(PREFIX + name for name in related)}."
    return "All settings are listed in docs/reference/settings.md."
