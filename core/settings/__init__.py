"""Every setting, read from `BAROGRAPH_*` variables. Each subject's are in a module of its own."""

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from core.errors import BadInputError
from core.settings.alerts import AlertSettings
from core.settings.archive import ArchiveSettings
from core.settings.auth import AuthSettings
from core.settings.cache import CacheSettings
from core.settings.callers import CallerSettings
from core.settings.clients import ClientSettings
from core.settings.deliveries import DeliverySettings
from core.settings.forecast_alerts import ForecastAlertSettings
from core.settings.gateway import GatewaySettings
from core.settings.logs import LogSettings
from core.settings.persisted import PersistedSettings
from core.settings.providers import ProviderSettings
from core.settings.retention import RetentionSettings
from core.settings.servers import ServerSettings
from core.settings.spelling import PREFIX
from core.settings.stopping import StoppingSettings
from core.settings.subscriptions import SubscriptionSettings
from core.settings.trending import TrendingSettings


class Settings(
    AlertSettings,
    PersistedSettings,
    CacheSettings,
    CallerSettings,
    ClientSettings,
    AuthSettings,
    DeliverySettings,
    SubscriptionSettings,
    ForecastAlertSettings,
    TrendingSettings,
    ArchiveSettings,
    GatewaySettings,
    ProviderSettings,
    RetentionSettings,
    StoppingSettings,
    ServerSettings,
    LogSettings,
    BaseSettings,
):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    min_population: int = Field(default=15_000, ge=500)


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        # The value is left out, since it may hold a password.
        fault = error.errors()[0]
        name = f"{PREFIX}{fault['loc'][0]}".upper() if fault["loc"] else "settings"
        raise BadInputError(f"{name}: {fault['msg'].removeprefix('Value error, ')}") from None
    except SettingsError as error:
        raise BadInputError(f"{error}: a map is written as a JSON object") from None
