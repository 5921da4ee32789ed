"""Runs a local Kafka from Apache's jars on Maven Central, as one node that is both broker and controller."""

import re
import struct
import uuid
from pathlib import Path

from .programs import QUICK_JVM, cached, java, maven, run
from .recipe import EXTRA, HOST, Instance, Launch, Recipe, probe

VERSION = "4.4.0"
JARS = [
    ("org.apache.kafka", "kafka_2.13", VERSION),
    ("org.apache.kafka", "kafka-tools", VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", "2.25.5"),
]
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>barograph</groupId><artifactId>kafka</artifactId><version>1</version>
  <dependencies>{}</dependencies>
</project>
"""
DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
PROPERTIES = """\
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{host}:{instance.peer_port}
listeners=PLAINTEXT://{host}:{instance.port},CONTROLLER://{host}:{instance.peer_port}
controller.listener.names=CONTROLLER
log.dirs=data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
"""
# The fields are the message length, the API key of ApiVersions (18), version 0, a correlation id, and a null
# client id.
API_VERSIONS_REQUEST = struct.pack(">ihhih", 10, 18, 0, 1, -1)


def download(scratch: Path) -> Path:
    (scratch / "pom.xml").write_text(POM.format("".join(DEPENDENCY.format(*jar) for jar in JARS)))
    run([maven(), "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=libs"], cwd=scratch)
    return scratch / "libs"


def install() -> Path:
    """Checks that Java is available, downloads the jars if they are not cached, and returns their folder."""
    java()
    return cached(f"kafka-{VERSION}", download)


def prepare(instance: Instance) -> Launch:
    """Writes the configuration, formats the storage on first use, and returns the command that starts Kafka.

    The instance's optional `EXTRA` subfolder holds additional settings and the files that they refer to.
    """
    classpath = f"{install() / '*'}:{instance.folder / EXTRA}"
    jvm = [str(java()), "-Xms256m", "-Xmx512m", *QUICK_JVM, "-cp", classpath]
    properties = instance.folder / "server.properties"
    properties.write_text(PROPERTIES.format(host=HOST, instance=instance) + instance.extra_settings())
    if not (instance.folder / "data" / "meta.properties").exists():
        # Brokers form a cluster only if their storage is formatted with the same cluster id, so the extra
        # settings may supply one.
        configured_id = re.search(r"^cluster\.id=(.+)", instance.extra_settings(), re.MULTILINE)
        cluster_id = configured_id[1] if configured_id else uuid.uuid4().hex[:22]
        run(
            [*jvm, "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", properties],
            cwd=instance.folder,
        )
    return Launch([*jvm, "-Dlog4j2.level=WARN", "kafka.Kafka", properties])


def is_ready(instance: Instance) -> bool:
    return bool(probe(instance.port, API_VERSIONS_REQUEST))


KAFKA = Recipe(
    name="kafka",
    variable="BAROGRAPH_KAFKA",
    address="{host}:{port}",
    install=install,
    prepare=prepare,
    is_ready=is_ready,
)
