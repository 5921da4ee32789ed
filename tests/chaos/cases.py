"""The chaos suite's cases. Each names a component of the cluster and how it fails."""

from dataclasses import dataclass

from barograph.roles import WORKERS

KAFKA, POSTGRES, REDIS, ELASTICSEARCH = SERVERS = ("kafka", "postgres", "redis", "elasticsearch")
GATEWAYS = ("gateway:a", "gateway:b")


@dataclass(frozen=True)
class Case:
    """An outage of one component, which is killed or frozen and then restored."""

    part: str
    """A server such as `kafka`, one of the gateways, or a role such as `worker:alerts`."""
    freezes: bool = False
    writing: str | None = None
    """If set, the worker is killed while it commits a change to this table."""
    commits: bool = False
    """Whether that commit takes effect without the worker learning of it. Otherwise it is rolled back."""

    @property
    def name(self):
        return f"{'freeze' if self.freezes else 'kill'}-{self.part.replace(':', '-')}"

    @property
    def parts(self):
        return {self.part}


@dataclass(frozen=True)
class Disaster:
    """A failure worse than the outage of one component: lost data, a full disk, or two servers down."""

    name: str
    causes: tuple[str, ...] = ()
    """The causes that `barograph status` must report during the failure. If there are none, the failure has
    no duration.
    """
    kills: tuple[str, ...] = ()
    wipes: bool = False
    """Whether Kafka is killed and restarted without its data."""
    restores: bool = False
    """Whether an older dump is restored over the database while everything is running."""
    fills: bool = False
    """Whether Postgres's disk is filled."""

    @property
    def parts(self):
        return {*self.kills, *[KAFKA] * self.wipes, *[POSTGRES] * (self.restores or self.fills)}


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
        Disaster("wipe-kafka", (KAFKA,), wipes=True),
        Disaster("restore-postgres", restores=True),
        Disaster("fill-disk", ("disk postgres full",), fills=True),
        Disaster("kill-kafka-and-postgres", (KAFKA, POSTGRES), kills=(KAFKA, POSTGRES)),
        Disaster("wipe-kafka-and-restore-postgres", (KAFKA,), wipes=True, restores=True),
    )
}
