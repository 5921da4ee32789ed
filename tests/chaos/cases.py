"""The chaos suite's cases. Each names a component of the cluster and how it fails."""

from dataclasses import dataclass

from workers import WORKERS

KAFKA, POSTGRES, REDIS, ELASTICSEARCH = SERVERS = ("kafka", "postgres", "redis", "elasticsearch")
GATEWAYS = ("gateway:a", "gateway:b")


@dataclass(frozen=True)
class Case:
    """An outage of one component, which is killed or frozen and then restored."""

    component: str
    """A server such as `kafka`, one of the gateways, or a role such as `worker:alerts`."""
    freezes: bool = False
    writing_table: str | None = None
    """If set, the worker is killed while it commits a change to this table."""
    commits: bool = False
    """Whether that commit takes effect without the worker learning of it. Otherwise it is rolled back."""

    @property
    def name(self):
        return f"{'freeze' if self.freezes else 'kill'}-{self.component.replace(':', '-')}"

    @property
    def components(self):
        return {self.component}


@dataclass(frozen=True)
class Disaster:
    """A failure worse than the outage of one component: lost data, a full disk, or two servers down."""

    name: str
    causes: tuple[str, ...] = ()
    """The causes that `barograph status` must report during the failure. If there are none, the failure has
    no duration.
    """
    kills: tuple[str, ...] = ()
    wipes_kafka: bool = False
    """Whether Kafka is killed and restarted without its data."""
    restores_dump: bool = False
    """Whether an older dump is restored over the database while everything is running."""
    fills_disk: bool = False
    """Whether Postgres's disk is filled."""

    @property
    def components(self):
        return {
            *self.kills,
            *[KAFKA] * self.wipes_kafka,
            *[POSTGRES] * (self.restores_dump or self.fills_disk),
        }


# For each worker: the table that it is writing when it is killed, and whether that commit takes effect.
_KILL_POINTS = {
    "pipeline": ("recent_readings", True),
    "current": ("latest_readings", False),
    "forecasts": ("forecasts_kept", True),
    "history": ("reading_hours", False),
    "alerts": ("alert_events", False),
    "forecast-alerts": ("alert_events", True),
    "warnings": ("alert_events", True),
    "feeds": ("log_offsets", False),
    "likes": ("like_counts", True),
    "trending": ("trending_counted", True),
    "archive": ("archive_files", False),
    "places": ("jobs", True),
    "search-index": ("log_offsets", False),
    "reconciler": ("search_versions", False),
    "trimming": ("reading_chunks", False),
    "log-trimming": ("jobs", True),
    # These two are killed while they wait for a response from an external server.
    "deliveries": (None, False),
    "crawlers": (None, False),
}

CASES = {
    case.name: case
    for case in (
        *(Case(server) for server in SERVERS),
        Case(POSTGRES, freezes=True),
        Case(REDIS, freezes=True),
        Case(GATEWAYS[0]),
        Case("subgraph:location"),
        Case("subgraph:alert"),
        *(Case(f"worker:{name}", False, *_KILL_POINTS[name]) for name in WORKERS),
        Disaster("wipe-kafka", (KAFKA,), wipes_kafka=True),
        Disaster("restore-postgres", restores_dump=True),
        Disaster("fill-disk", ("disk postgres full",), fills_disk=True),
        Disaster("kill-kafka-and-postgres", (KAFKA, POSTGRES), kills=(KAFKA, POSTGRES)),
        Disaster("wipe-kafka-and-restore-postgres", (KAFKA,), wipes_kafka=True, restores_dump=True),
    )
}
