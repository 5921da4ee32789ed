"""Settings for the data folder, and for the connections to Postgres, Redis, Elasticsearch and Kafka."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import BaseModel, Field, FilePath, SecretStr, field_validator, model_validator

from core.database.postgres_url import parse_url
from core.security.tls import client_context
from core.settings.fields import PREFIX, check_dependencies

# Each pair is a setting and another setting that it requires.
_DEPENDENCIES = [
    ("history_database_url", "database_url"),
    ("database_disk_gb", "database_url"),
    ("kafka_ca_file", "kafka_tls"),
    ("kafka_cert_file", "kafka_tls"),
    ("kafka_key_file", "kafka_cert_file"),
    ("kafka_key_password", "kafka_cert_file"),
    ("kafka_username", "kafka_sasl_mechanism"),
    ("kafka_sasl_mechanism", "kafka_username"),
    ("kafka_sasl_mechanism", "kafka_password"),
    ("elasticsearch_api_key", "elasticsearch_url"),
    ("elasticsearch_ca_file", "elasticsearch_url"),
]


class ServerSettings(BaseModel):
    data: Path = Field(default_factory=lambda: user_data_path("barograph"))
    database_url: str | None = None
    history_database_url: str | None = None
    """An optional read replica for heavy queries on weather history."""
    database_disk_gb: float | None = Field(default=None, gt=0)
    """The disk space available to the Postgres database. It is a setting because SQL cannot report it."""
    redis_url: Annotated[str, Field(pattern=r"^(rediss?|unix)://")] | None = None
    elasticsearch_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    elasticsearch_api_key: SecretStr | None = None
    elasticsearch_ca_file: FilePath | None = None
    namespace: str = Field(default="barograph", pattern=r"^[a-z][a-z0-9-]{0,39}$")
    """The prefix of topics, consumer groups, indexes and Redis keys. It lets installations share servers."""

    kafka: str | None = None
    """The bootstrap servers, separated by commas. Without them, the event log is a SQL table."""
    kafka_partitions: int = Field(default=24, ge=1, le=1000)
    kafka_replicas: int | None = Field(default=None, ge=1, le=9)
    """The replication factor of new topics. By default it depends on the cluster, and is at most 3."""
    kafka_tls: bool = False
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_key_password: SecretStr | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None

    @field_validator("database_url", "history_database_url")
    @classmethod
    def _check_postgres_scheme(cls, url: str | None) -> str | None:
        if url and not url.startswith(("postgresql://", "postgres://")):
            raise ValueError("must start with postgresql://; leave it unset for SQLite")
        return url

    @field_validator("database_url", "history_database_url", "redis_url", "elasticsearch_url")
    @classmethod
    def _check_ports(cls, url: str | None) -> str | None:
        try:
            _ports(url or "")
        except ValueError:
            # The original error is hidden, because its message would contain part of the password.
            raise ValueError(
                "cannot read its host and port; percent-encode any / ? # [ or ] in the password"
            ) from None
        return url

    @field_validator("database_url", "history_database_url")
    @classmethod
    def _check_postgres_options(cls, url: str | None) -> str | None:
        if url:
            parse_url(url)
        return url

    @field_validator("elasticsearch_url")
    @classmethod
    def _check_elasticsearch_host(cls, url: str | None) -> str | None:
        if url and not (urlsplit(url).hostname and (url.startswith("https:") or all(_ports(url)))):
            raise ValueError("give its host and its port, as in http://localhost:9200")
        return url

    @field_validator("elasticsearch_api_key")
    @classmethod
    def _check_api_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        # A secret that was created from a file usually ends with a newline.
        text = key.get_secret_value().strip()
        if not re.fullmatch(r"[A-Za-z0-9+/_-]+=*", text):
            raise ValueError("give the key's `encoded` value, which is Base64")
        return SecretStr(text)

    @field_validator("data")
    @classmethod
    def _make_absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        check_dependencies(self, _DEPENDENCIES)
        url = urlsplit(self.elasticsearch_url or "")
        if self.elasticsearch_ca_file and url.scheme != "https":
            raise ValueError(f"{PREFIX}ELASTICSEARCH_CA_FILE needs an https:// {PREFIX}ELASTICSEARCH_URL")
        if self.elasticsearch_api_key and url.username:
            raise ValueError(f"set {PREFIX}ELASTICSEARCH_API_KEY or a user in the URL, not both")
        return self

    @model_validator(mode="after")
    def _check_certificates(self) -> Self:
        for name in ("kafka_ca_file", "elasticsearch_ca_file"):
            if file := getattr(self, name):
                try:
                    client_context(file)
                except OSError as error:
                    raise ValueError(
                        f"cannot read PEM certificates from {PREFIX}{name.upper()}: {error}"
                    ) from None
        if self.kafka_cert_file:
            try:
                client_context(
                    self.kafka_ca_file, self.kafka_cert_file, self.kafka_key_file, self.kafka_key_password
                )
            except OSError as error:
                raise ValueError(
                    f"cannot use {PREFIX}KAFKA_CERT_FILE ({error}); it must be PEM, with its key in the same "
                    f"file or in {PREFIX}KAFKA_KEY_FILE, and {PREFIX}KAFKA_KEY_PASSWORD if that is encrypted"
                ) from None
        return self


def _ports(url: str) -> list[int | None]:
    """Returns the port of each host in the URL. A Postgres URL may list several hosts, with commas."""
    return [urlsplit(f"//{host}").port for host in urlsplit(url).netloc.rpartition("@")[2].split(",")]
