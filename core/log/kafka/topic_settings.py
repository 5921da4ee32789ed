"""The settings for Barograph's Kafka topics, and warnings for existing topics whose settings are unsafe."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from core.clock import DAY, HOUR
from core.log.base import MAX_MESSAGE_BYTES

# With this many replicas, a topic need not sync every record to disk.
SAFE_REPLICAS = 3
# The size of the largest message, plus room for Kafka's framing.
_BATCH_BYTES = MAX_MESSAGE_BYTES + 1_000
# aiokafka can read these only with extra libraries, which are not installed.
_UNREADABLE_CODECS = ("lz4", "snappy", "zstd")

_REQUIRED = {
    # Kafka's retention would delete records that a slow consumer has not read yet, so it is off. Barograph
    # itself deletes (trims) the records that every consumer has processed.
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    # Trimming goes by record times, so a producer with a wrong clock must not set them.
    "message.timestamp.type": "LogAppendTime",
}
PREFERRED = {
    # Trimming frees disk space only in whole segments, so they are small.
    "segment.bytes": str(64 * 2**20),
    # The broker decompresses what another producer sends, so that its codec cannot stop Barograph's
    # consumers.
    "compression.type": "uncompressed",
}
"""Optional settings. Hosted Kafka services often forbid them, and no record is lost without them."""


class ExistingTopic(NamedTuple):
    name: str
    replicas: int
    config: Mapping[str, str]


def required(replicas: int) -> dict[str, str]:
    """The settings without which records could be lost, for a topic with this many replicas."""
    # Kafka normally acknowledges a record before syncing it to disk, and relies on replicas. With fewer than
    # three it must sync every record.
    if replicas >= SAFE_REPLICAS:
        return {"min.insync.replicas": "2"} | _REQUIRED
    return {"min.insync.replicas": "1", "flush.messages": "1"} | _REQUIRED


def warnings(topics: Iterable[ExistingTopic], wanted_replicas: int) -> list[str]:
    """Returns one warning for each problem, naming all the topics that have it."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for topic in topics:
        for problem in _problems(topic, wanted_replicas):
            names[problem].append(topic.name)
    return [f"{_warning_prefix(sorted(topic_names))} {problem}" for problem, topic_names in names.items()]


def _warning_prefix(names: list[str]) -> str:
    return f"Kafka topic {names[0]} has" if len(names) == 1 else f"Kafka topics {', '.join(names)} have"


def _problems(topic: ExistingTopic, wanted_replicas: int) -> Iterator[str]:
    if topic.replicas < wanted_replicas:
        yield (
            f"a replication factor of {topic.replicas} where {wanted_replicas} is expected, so losing a "
            "broker can lose records; add replicas with kafka-reassign-partitions.sh, "
            f"or set BAROGRAPH_KAFKA_REPLICAS={topic.replicas} to accept that."
        )
    for name, consequence, fix in _unsafe_settings(topic):
        yield f"{name}={topic.config[name]}, so {consequence}; set {fix}."


def _unsafe_settings(topic: ExistingTopic) -> Iterator[tuple[str, str, str]]:
    """Yields the name, consequence and fix of each unsafe setting.

    A setting that the broker does not report counts as safe, since the broker may not have it at all.
    """
    get = topic.config.get
    if (retention_ms := int(get("retention.ms", -1))) >= 0:
        period = (
            f"{retention_ms / DAY:.3g} days" if retention_ms > DAY else f"{retention_ms / HOUR:.3g} hours"
        )
        yield "retention.ms", f"Kafka deletes even unread records after {period}", "retention.ms=-1"
    if int(get("retention.bytes", -1)) >= 0:
        yield "retention.bytes", "Kafka deletes even unread records beyond that size", "retention.bytes=-1"
    if "compact" in get("cleanup.policy", ""):
        yield "cleanup.policy", "Kafka keeps only the last record of each key", "cleanup.policy=delete"
    if get("flush.messages", "1") != "1":
        risk = "an acknowledged record may be in the memory of one broker only"
        if topic.replicas < SAFE_REPLICAS:
            yield "flush.messages", risk, "flush.messages=1"
        elif get("min.insync.replicas") == "1":
            yield "min.insync.replicas", risk, "min.insync.replicas=2"
    if topic.replicas > 1 and get(election_setting := "unclean.leader.election.enable") == "true":
        yield (
            election_setting,
            "a replica that lacks acknowledged records can become the leader",
            f"{election_setting}=false",
        )
    if get(timestamp_setting := "message.timestamp.type") == "CreateTime":
        yield (
            timestamp_setting,
            "a producer with a wrong clock can hold up trimming",
            f"{timestamp_setting}=LogAppendTime",
        )
    if int(get("max.message.bytes", _BATCH_BYTES)) < _BATCH_BYTES:
        yield "max.message.bytes", "Kafka rejects Barograph's largest messages", "max.message.bytes=1048588"
    if get("compression.type") in _UNREADABLE_CODECS:
        yield "compression.type", "Barograph cannot read the records", "compression.type=uncompressed"
