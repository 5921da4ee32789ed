"""The settings that our Kafka topics are made with, and what is unsafe about topics made otherwise."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from core.clock import DAY, HOUR
from core.log.base import MESSAGE_BYTES

SAFE_REPLICAS = 3
# The largest message, with room for Kafka's framing.
_BATCH_BYTES = MESSAGE_BYTES + 1_000
# aiokafka needs another library for each of these.
_UNREADABLE_CODECS = ("lz4", "snappy", "zstd")

_REQUIRED = {
    # Kafka would expire records that a slow consumer has yet to read, so trimming is left to us.
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    # Another producer's clock must not hold up trimming.
    "message.timestamp.type": "LogAppendTime",
}
PREFERRED = {
    # Trimming frees the disk a segment at a time.
    "segment.bytes": str(64 * 2**20),
    # Another producer's codec must not stop a consumer that lacks it.
    "compression.type": "uncompressed",
}
"""Hosted Kafka often forbids these, and no record is lost without them."""


class ExistingTopic(NamedTuple):
    name: str
    replicas: int
    config: Mapping[str, str]


def required(replicas: int) -> dict[str, str]:
    # Kafka acknowledges before it syncs and relies on replicas. With too few of them it has to sync.
    if replicas >= SAFE_REPLICAS:
        return {"min.insync.replicas": "2"} | _REQUIRED
    return {"min.insync.replicas": "1", "flush.messages": "1"} | _REQUIRED


def warnings(topics: Iterable[ExistingTopic], wanted_replicas: int) -> list[str]:
    """One sentence for each problem, however many topics have it."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for topic in topics:
        for problem in _problems(topic, wanted_replicas):
            names[problem].append(topic.name)
    return [f"{_subject(sorted(found))} {problem}" for problem, found in names.items()]


def _subject(names: list[str]) -> str:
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
    """A setting that the broker does not report is taken to be safe, since it may not have it at all."""
    get = topic.config.get
    if (age := int(get("retention.ms", -1))) >= 0:
        period = f"{age / DAY:.3g} days" if age > DAY else f"{age / HOUR:.3g} hours"
        yield "retention.ms", f"Kafka deletes even unread records after {period}", "retention.ms=-1"
    if int(get("retention.bytes", -1)) >= 0:
        yield "retention.bytes", "Kafka deletes even unread records beyond that size", "retention.bytes=-1"
    if "compact" in get("cleanup.policy", ""):
        yield "cleanup.policy", "Kafka keeps only the last record of each key", "cleanup.policy=delete"
    if get("flush.messages", "1") != "1":
        lost = "an acknowledged record may be in the memory of one broker only"
        if topic.replicas < SAFE_REPLICAS:
            yield "flush.messages", lost, "flush.messages=1"
        elif get("min.insync.replicas") == "1":
            yield "min.insync.replicas", lost, "min.insync.replicas=2"
    if topic.replicas > 1 and get(election := "unclean.leader.election.enable") == "true":
        yield election, "a replica that lacks acknowledged records can become the leader", f"{election}=false"
    if get(clock := "message.timestamp.type") == "CreateTime":
        yield clock, "a producer with a wrong clock can hold up trimming", f"{clock}=LogAppendTime"
    if int(get("max.message.bytes", _BATCH_BYTES)) < _BATCH_BYTES:
        yield "max.message.bytes", "Kafka refuses Barograph's largest messages", "max.message.bytes=1048588"
    if get("compression.type") in _UNREADABLE_CODECS:
        yield "compression.type", "Barograph cannot read the records", "compression.type=uncompressed"
