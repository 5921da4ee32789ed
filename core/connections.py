"""One process's connections to the database, the event log, Redis and Elasticsearch.

Each connection is created, and its client library imported, only when it is first used.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from core.database.base import Database
from core.log.base import EventLog
from core.security.tls import client_context
from core.settings import Settings

if TYPE_CHECKING:
    from elasticsearch import AsyncElasticsearch
    from redis.asyncio import Redis

DATABASE_FILE = "barograph.sqlite"
# The SQL database can serve any query that Redis or Elasticsearch can, so their timeouts are short.
REDIS_TIMEOUT_SECONDS = 0.25
ELASTICSEARCH_TIMEOUT_SECONDS = 1.0
# Postgres counts as down when it has not responded for this fraction of the gateway's subgraph timeout.
WATCHDOG_TIMEOUT_FRACTION = 0.7

logger = logging.getLogger(__name__)


class Connections:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @cached_property
    def database(self) -> Database:
        if self.settings.database_url:
            from core.database.postgres import PostgresDatabase

            return PostgresDatabase(self.settings.database_url, self.settings.history_database_url)
        from core.database.sqlite import SqliteDatabase

        return SqliteDatabase(self.settings.data / DATABASE_FILE)

    @cached_property
    def log(self) -> EventLog:
        if self.settings.kafka:
            from core.log.kafka.log import KafkaLog

            return KafkaLog(self.settings, self.database)
        from core.log.sql import SqlLog

        return SqlLog(self.database)

    @cached_property
    def redis(self) -> "Redis | None":
        if not self.settings.redis_url:
            return None
        from redis.asyncio import Redis

        return Redis.from_url(
            self.settings.redis_url,
            socket_timeout=REDIS_TIMEOUT_SECONDS,
            socket_connect_timeout=REDIS_TIMEOUT_SECONDS,
        )

    @cached_property
    def elasticsearch(self) -> "AsyncElasticsearch | None":
        if not self.settings.elasticsearch_url:
            return None
        from elasticsearch import AsyncElasticsearch

        options: dict[str, Any] = {}
        if key := self.settings.elasticsearch_api_key:
            options["api_key"] = key.get_secret_value()
        if ca_file := self.settings.elasticsearch_ca_file:
            options["ssl_context"] = client_context(ca_file)
        return AsyncElasticsearch(
            self.settings.elasticsearch_url,
            request_timeout=ELASTICSEARCH_TIMEOUT_SECONDS,
            max_retries=0,
            **options,
        )

    def enable_database_watchdog(self) -> None:
        """Makes database calls fail before the gateway's subgraph timeout if Postgres stops responding.

        A process that hosts subgraphs needs this. Without it, the gateway's fetches time out and its circuit
        breaker opens, which also blocks the fields that need no database.
        """
        if self.settings.database_url:
            from core.database.postgres import PostgresDatabase

            assert isinstance(self.database, PostgresDatabase)
            self.database.enable_watchdog(self.settings.subgraph_timeout * WATCHDOG_TIMEOUT_FRACTION)

    async def close(self) -> None:
        # `cached_property` stores each connection in `__dict__`, so this closes only those that were created.
        opened = self.__dict__
        if redis := opened.pop("redis", None):
            await redis.aclose()
        for name in ("elasticsearch", "log", "database"):
            if connection := opened.pop(name, None):
                await connection.close()


@contextmanager
def redis_may_fail(purpose: str) -> Iterator[None]:
    """Logs and suppresses Redis errors. Redis is only an optimization, so the caller continues without it.

    `purpose` completes the log message "could not ... in Redis".
    """
    from redis import RedisError

    try:
        yield
    except (RedisError, OSError) as error:
        logger.warning("could not %s in Redis: %s", purpose, error)
