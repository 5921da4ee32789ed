"""Divides a process's file descriptors, so that clients can never take those that its own work needs."""

import resource
from contextlib import suppress

MAX_HTTP_CONNECTIONS = 50_000
MAX_GRPC_CONNECTIONS = 20_000
# For databases, Kafka, subgraphs, webhooks and files.
MAX_RESERVED = 4_096
WANTED = 100_000


def raise_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS has a ceiling of its own, below its hard limit.
    for wanted in (WANTED, 10_240):
        allowed = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
        with suppress(ValueError, OSError):
            if _limit() < allowed:
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def grpc_connections() -> int:
    return min(MAX_GRPC_CONNECTIONS, _limit() // 4)


def http_connections(*, beside_grpc: bool = False) -> int:
    reserved = min(MAX_RESERVED, _limit() // 4) + (grpc_connections() if beside_grpc else 0)
    return min(MAX_HTTP_CONNECTIONS, _limit() - reserved)


def _limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return WANTED if soft == resource.RLIM_INFINITY else soft
