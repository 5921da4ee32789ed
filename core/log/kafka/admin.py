"""Connects to Kafka with the configured TLS and SASL, and creates, checks and trims Barograph's topics."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.conn import AIOKafkaConnection, CloseReason, collect_hosts, create_conn
from aiokafka.errors import (
    IncompatibleBrokerVersion,
    InvalidConfigurationError,
    InvalidReplicationFactorError,
    KafkaConnectionError,
    KafkaError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    for_code,
)
from aiokafka.protocol.metadata import MetadataRequest

from core.errors import UnavailableError
from core.log.kafka import topic_settings
from core.log.kafka.topic_settings import SAFE_REPLICAS, ExistingTopic
from core.security.tls import client_context
from core.settings import Settings

DIAGNOSIS_TIMEOUT_SECONDS = 2
_SETTINGS_REJECTED = (PolicyViolationError.errno, InvalidConfigurationError.errno)
_OFFSETS_TOPIC_REPLICAS = "offsets.topic.replication.factor"

logger = logging.getLogger(__name__)


def _detect_reset_socket(send: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a send method of aiokafka, so that a reset socket raises the error that aiokafka expects.

    On a write to such a socket, uvloop raises RuntimeError instead of OSError. That would silently end one of
    the client's background tasks, and the client would then wait for that task forever.
    """

    def checked(connection: Any, *args: Any, **options: Any) -> Any:
        if connection._writer and connection._writer.is_closing():
            # `send` then raises KafkaConnectionError.
            connection.close(reason=CloseReason.CONNECTION_BROKEN)
        return send(connection, *args, **options)

    return checked


AIOKafkaConnection.send = _detect_reset_socket(AIOKafkaConnection.send)
AIOKafkaConnection._send_sasl_token = _detect_reset_socket(AIOKafkaConnection._send_sasl_token)


def _bootstrap_servers(settings: Settings) -> list[str]:
    return [server.strip() for server in (settings.kafka or "").split(",")]


def client_options(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap_servers": _bootstrap_servers(settings),
        "client_id": settings.namespace,
        "security_protocol": "SSL" if settings.kafka_tls else "PLAINTEXT",
        "request_timeout_ms": 15_000,
        "retry_backoff_ms": 250,
    }
    if settings.kafka_tls:
        options["ssl_context"] = client_context(
            settings.kafka_ca_file,
            settings.kafka_cert_file,
            settings.kafka_key_file,
            settings.kafka_key_password,
        )
    if settings.kafka_sasl_mechanism:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.kafka_sasl_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": settings.kafka_password and settings.kafka_password.get_secret_value(),
        }
    return options


@contextmanager
def translate_kafka_errors() -> Iterator[None]:
    """Turns Kafka's and the network's errors into UnavailableError, which callers retry."""
    try:
        yield
    except (KafkaError, OSError) as error:
        raise UnavailableError(f"cannot use Kafka: {str(error) or 'no response in time'}") from error


@asynccontextmanager
async def admin_client(settings: Settings) -> AsyncIterator[Any]:
    admin = AIOKafkaAdminClient(**client_options(settings))
    with translate_kafka_errors():
        try:
            await start_client(admin, settings)
            yield admin
        finally:
            await admin.close()


async def connect_to_broker(settings: Settings, host: str, port: int) -> Any:
    """Opens a single connection to a broker, outside any client. The caller must close it."""
    options = client_options(settings)
    del options["bootstrap_servers"], options["retry_backoff_ms"]
    return await create_conn(host, port, **options)


async def start_client(client: Any, settings: Settings) -> None:
    """Starts any aiokafka client. If the broker rejects the connection, the error names the cause."""
    try:
        await client.start()
    except KafkaConnectionError:
        await _explain_failure_to_connect(settings)
        raise


async def _explain_failure_to_connect(settings: Settings) -> None:
    """Connects to one broker directly, and raises an error with the real cause if there is one.

    aiokafka reports "Unable to bootstrap" for every failure, including a wrong password or certificate.
    """
    host, port, _ = collect_hosts(_bootstrap_servers(settings), randomize=False)[0]
    try:
        async with asyncio.timeout(DIAGNOSIS_TIMEOUT_SECONDS):
            with closing(await connect_to_broker(settings, host, port)) as connection:
                # A broker that requires SASL closes the connection only at the first real request.
                await connection.send(MetadataRequest([]))
    except (TimeoutError, ConnectionRefusedError):
        return
    except (KafkaConnectionError, ConnectionError):
        raise UnavailableError(
            f"cannot use Kafka: {host}:{port} closed the connection; check that BAROGRAPH_KAFKA_TLS, "
            "BAROGRAPH_KAFKA_CERT_FILE and BAROGRAPH_KAFKA_SASL_MECHANISM are what that port expects"
        ) from None
    except (KafkaError, OSError) as error:
        raise UnavailableError(f"cannot use Kafka at {host}:{port}: {error}") from None


async def create_topic(settings: Settings, name: str) -> None:
    """Creates a topic. An existing one is left unchanged, with a logged warning if its settings could lose
    data.
    """
    async with admin_client(settings) as admin:
        if name in await admin.list_topics():
            for warning in await _warnings(admin, settings, [name]):
                logger.warning("%s", warning)
            return
        replicas = await _replication_factor(admin, settings)
        required = topic_settings.required(replicas)
        # Hosted Kafka services may reject the optional settings, so a second attempt omits them.
        for config in (required | topic_settings.PREFERRED, required):
            topic = NewTopic(name, settings.kafka_partitions, replicas, topic_configs=config)
            [(_, error_code, *reason)] = (await admin.create_topics([topic])).topic_errors
            if error_code not in _SETTINGS_REJECTED:
                break
    if error_code not in (0, TopicAlreadyExistsError.errno):
        cause = ": ".join(filter(None, [for_code(error_code).__name__, *reason])).rstrip(".")
        advice = "have an administrator make it, as in docs/reference/deploying.md#kafka-topics"
        if error_code == InvalidReplicationFactorError.errno:
            advice = f"start {replicas} brokers, or set BAROGRAPH_KAFKA_REPLICAS to the number that you have"
        raise UnavailableError(f"Kafka could not create the topic {name} ({cause}); {advice}")


async def topic_warnings(settings: Settings) -> list[str]:
    """Returns a warning, with its fix, for each unsafe setting of this installation's topics."""
    async with admin_client(settings) as admin:
        names = [name for name in await admin.list_topics() if name.startswith(f"{settings.namespace}.")]
        return await _warnings(admin, settings, names) if names else []


async def _warnings(admin: Any, settings: Settings, names: Collection[str]) -> list[str]:
    configs = await _describe_configs(admin, ConfigResourceType.TOPIC, names)
    topics = [
        ExistingTopic(
            name, min(len(partition["replicas"]) for partition in topic["partitions"]), configs.get(name, {})
        )
        # All topics are described, because asking for a just-deleted topic by name could make the broker
        # recreate it with default settings.
        for topic in await admin.describe_topics()
        if (name := topic["topic"]) in names and topic["partitions"]
    ]
    warnings = topic_settings.warnings(topics, await _replication_factor(admin, settings))
    if unreadable := sorted(topic.name for topic in topics if not topic.config):
        warnings.append(
            f"Kafka does not show the settings of {', '.join(unreadable)}, so they cannot be checked; "
            "give Barograph's user the DescribeConfigs permission on its topics."
        )
    return warnings


async def _replication_factor(admin: Any, settings: Settings) -> int:
    """Returns the configured number of replicas, or else one for each broker, up to SAFE_REPLICAS."""
    if settings.kafka_replicas:
        return settings.kafka_replicas
    brokers = [str(broker["node_id"]) for broker in (await admin.describe_cluster())["brokers"]]
    if len(brokers) >= SAFE_REPLICAS:
        return SAFE_REPLICAS
    # Kafka lists only the brokers that are up. The replication factor of its own offsets topic shows how many
    # brokers there should be.
    broker_configs = (
        await _describe_configs(admin, ConfigResourceType.BROKER, brokers[:1], _OFFSETS_TOPIC_REPLICAS)
    ).values()
    return min(
        SAFE_REPLICAS,
        max(1, len(brokers), *(int(config.get(_OFFSETS_TOPIC_REPLICAS, 1)) for config in broker_configs)),
    )


async def _describe_configs(
    admin: Any, kind: ConfigResourceType, names: Collection[str], *config_keys: str
) -> dict[str, dict[str, str]]:
    """Returns the settings of the named topics or brokers, except any that Kafka will not describe."""
    responses = []
    with suppress(IncompatibleBrokerVersion):
        responses = await admin.describe_configs(
            [ConfigResource(kind, name, dict.fromkeys(config_keys)) for name in names]
        )
    return {
        name: {key: value for key, value, *_ in entries if value is not None}
        for response in responses
        for error_code, _, _, name, entries in response.resources
        if not error_code
    }


async def delete_records(settings: Settings, before: dict[Any, int]) -> None:
    """Deletes each partition's records before the given offset."""
    if deletions := {partition: RecordsToDelete(offset) for partition, offset in before.items() if offset}:
        async with admin_client(settings) as admin:
            await admin.delete_records(deletions)
