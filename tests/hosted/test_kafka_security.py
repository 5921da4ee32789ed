"""Tests against a real Kafka broker with TLS, client certificates, SASL, ACLs and a topic-creation policy."""

import asyncio
import secrets
from contextlib import aclosing

import pytest
from pydantic import ValidationError

from core.connections import Connections
from core.database import migrate
from core.errors import UnavailableError
from core.log.base import Message
from core.log.kafka.admin import create_topic, topic_warnings
from core.settings import Settings
from core.weather.warnings.bulletins import WARNINGS
from scripts.local_servers import kafka, programs
from scripts.local_servers.server import free_ports
from tests.hosted.certificates import KEY_PASSWORD
from tests.hosted.java import compile_class
from tests.support.deployment import Deployment
from tests.support.fixtures import seeded_embedded_settings
from tests.support.servers import private_servers

PASSWORD = "the-password-for-kafka"
MODULE = "org.apache.kafka.common.security"
BROKER = f"""
listeners=PLAINTEXT://127.0.0.1:{{port}},CONTROLLER://127.0.0.1:{{peer_port}},\
SSL://127.0.0.1:%(ssl)d,SASL_SSL://127.0.0.1:%(sasl)d
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location={{folder}}/server.pem
ssl.truststore.type=PEM
ssl.truststore.location={{folder}}/ca.crt
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config={MODULE}.plain.PlainLoginModule required \
user_ann="{PASSWORD}" user_guest="{PASSWORD}";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={MODULE}.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={MODULE}.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:CN=client;User:ann;User:scram-sha-256;User:scram-sha-512
create.topic.policy.class.name=TopicPolicy
"""


@pytest.fixture(scope="module")
def broker(certificates):
    """Starts the broker, and yields the addresses of its `ssl` and `sasl` listeners."""
    ports = dict(zip(("ssl", "sasl"), free_ports(2), strict=True))
    with private_servers() as servers:
        servers.install("kafka")
        folder = servers.configure("kafka", BROKER % ports, certificates.iterdir())
        jars = ["-cp", kafka.install() / "*"]
        compile_class("TopicPolicy", kafka.install(), folder)
        servers.start("kafka")
        tool = [
            programs.java(),
            *programs.QUICK_JVM,
            *jars,
            "org.apache.kafka.tools.ConfigCommand",
            "--alter",
        ]
        for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
            user = ["--user", mechanism.lower(), "--add-config", f"{mechanism}=[password={PASSWORD}]"]
            programs.run([*tool, "--bootstrap-server", servers.address("kafka"), *user])
        yield {name: f"127.0.0.1:{port}" for name, port in ports.items()}


@pytest.fixture
def secured_settings(broker, certificates, tmp_path, monkeypatch):
    """A function that builds settings for one of the broker's listeners. Keyword arguments override them."""
    monkeypatch.chdir(certificates)

    def settings(listener, **overrides):
        defaults = {"namespace": f"t{secrets.token_hex(6)}", "kafka_tls": True, "kafka_ca_file": "ca.crt"}
        return Settings(data=tmp_path, kafka=broker[listener], kafka_partitions=1, **defaults | overrides)

    return settings


def sasl(mechanism, user, password=PASSWORD):
    return {"kafka_sasl_mechanism": mechanism, "kafka_username": user, "kafka_password": password}


ENCRYPTED = {"kafka_cert_file": "client.crt", "kafka_key_file": "client-encrypted.key"}


@pytest.mark.parametrize(
    ("listener", "overrides"),
    [
        ("ssl", {"kafka_cert_file": "client.pem"}),
        ("ssl", {"kafka_cert_file": "client.crt", "kafka_key_file": "client.key"}),
        ("ssl", ENCRYPTED | {"kafka_key_password": KEY_PASSWORD}),
        ("sasl", sasl("PLAIN", "ann")),
        ("sasl", sasl("SCRAM-SHA-256", "scram-sha-256")),
        ("sasl", sasl("SCRAM-SHA-512", "scram-sha-512")),
    ],
    ids=["one-file", "two-files", "encrypted-key", "plain", "scram-256", "scram-512"],
)
async def test_a_message_is_sent_and_consumed(secured_settings, listener, overrides):
    connections = Connections(secured_settings(listener, **overrides))
    try:
        await connections.database.write(migrate.upgrade)
        await connections.log.append([Message(WARNINGS.name, "a", b"[]")], 60)
        async with asyncio.timeout(60), aclosing(connections.log.consume("one", WARNINGS)) as batches:
            assert [record.value for record in await anext(batches)] == [b"[]"]
        # The broker's policy rejected an optional topic setting. The topic is safe without it, so there is no
        # warning.
        assert await topic_warnings(connections.settings) == []
    finally:
        await connections.close()


@pytest.mark.parametrize(
    ("listener", "overrides", "cause"),
    [
        ("ssl", {}, "BAROGRAPH_KAFKA_CERT_FILE"),
        ("ssl", {"kafka_cert_file": "stranger.pem"}, "BAROGRAPH_KAFKA_CERT_FILE"),
        ("ssl", {"kafka_tls": False, "kafka_ca_file": None}, "BAROGRAPH_KAFKA_TLS"),
        (
            "ssl",
            {"kafka_cert_file": "client.pem", "kafka_ca_file": "stranger.crt"},
            "certificate verify failed",
        ),
        ("sasl", {}, "BAROGRAPH_KAFKA_SASL_MECHANISM"),
        ("sasl", sasl("PLAIN", "ann", "a-wrong-password"), "Invalid username or password"),
        ("sasl", sasl("SCRAM-SHA-512", "scram-sha-512", "a-wrong-password"), "invalid credentials"),
        ("sasl", sasl("PLAIN", "guest"), "TopicAuthorizationFailed.*have an administrator make it"),
        ("sasl", sasl("PLAIN", "ann") | {"namespace": "basic-plan"}, "retention.ms is at most 7 days"),
    ],
)
async def test_a_rejection_names_its_cause(secured_settings, listener, overrides, cause):
    settings = secured_settings(listener, **overrides)

    with pytest.raises(UnavailableError, match=cause):
        await create_topic(settings, f"{settings.namespace}.readings")


@pytest.mark.parametrize(
    "overrides",
    [
        ENCRYPTED,
        ENCRYPTED | {"kafka_key_password": "a-wrong-password"},
        {"kafka_cert_file": "client.crt"},
        {"kafka_cert_file": "client.crt", "kafka_key_file": "server.key"},
    ],
)
def test_a_certificate_without_a_usable_key_is_rejected_at_startup(secured_settings, overrides):
    with pytest.raises(ValidationError, match="cannot use BAROGRAPH_KAFKA_CERT_FILE"):
        secured_settings("ssl", **overrides)


def test_a_command_names_a_wrong_password_without_showing_it(secured_settings, certificates, tmp_path):
    seeded_embedded_settings(tmp_path)
    wrong = sasl("PLAIN", "ann", "a-wrong-password")
    settings = secured_settings("sasl", **wrong, kafka_ca_file=certificates / "ca.crt", log_level="debug")

    for command in ("status", "migrate"):
        result = Deployment(settings, tmp_path).try_run(command)
        assert result.returncode == 1
        assert "Invalid username or password" in result.stdout + result.stderr
        assert "a-wrong-password" not in result.stdout + result.stderr
