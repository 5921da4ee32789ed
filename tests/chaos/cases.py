"""What is taken away, and how."""

from dataclasses import dataclass

from barograph.roles import WORKERS

KAFKA, POSTGRES, REDIS, ELASTICSEARCH = SERVERS = ("kafka", "postgres", "redis", "elasticsearch")
GATEWAYS = ("gateway:a", "gateway:b")


@dataclass(frozen=True)
class Case:
    part: str
    """A server, one of the gateways, or a role."""
    freezes: bool = False
    writing: str | None = None
    """The worker dies while it commits a change to this table."""
    commits: bool = False
    """Whether that commit then takes effect, unknown to the worker, or is rolled back."""

    @property
    def name(self):
        return f"{'freeze' if self.freezes else 'kill'}-{self.part.replace(':', '-')}"

    @property
    def parts(self):
        return {self.part}


@dataclass(frozen=True)
class Disaster:
    """Worse than one part being away."""

    name: str
    causes: tuple[str, ...] = ()
    """What `status` must name while it lasts. Without any, it is over at once."""
    kills: tuple[str, ...] = ()
    wipes: bool = False
    """Kafka is killed, and returns without its data."""
    restores: bool = False
    """An older dump is put over the database, while everything runs."""
    fills: bool = False
    """Postgres's disk."""

    @property
    def parts(self):
        return {*self.kills, *[KAFKA] * self.wipes, *[POSTGRES] * (self.restores or self.fills)}


_CAUGHT_WRITING = {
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
    # These two die while they wait for another's server to answer.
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
        *(Case(f"worker:{name}", False, *_CAUGHT_WRITING[name]) for name in WORKERS),
        Disaster("wipe-kafka", (KAFKA,), wipes=True),
        Disaster("restore-postgres", restores=True),
        Disaster("fill-disk", ("disk postgres full",), fills=True),
        Disaster("kill-kafka-and-postgres", (KAFKA, POSTGRES), kills=(KAFKA, POSTGRES)),
        Disaster("wipe-kafka-and-restore-postgres", (KAFKA,), wipes=True, restores=True),
    )
}
