"""Divides a process's file descriptor limit between HTTP clients, gRPC clients and its own needs.

Client connections can therefore never use up all the descriptors.
"""

import resource
from contextlib import suppress

MAX_HTTP_CONNECTIONS = 50_000
MAX_GRPC_CONNECTIONS = 20_000
# The most descriptors that are reserved for databases, Kafka, subgraphs, webhooks and files.
MAX_RESERVED = 4_096
# The limit on open files that the process requests from the system.
TARGET_LIMIT = 100_000


def raise_limit() -> None:
    """Raises the soft limit on open files to `TARGET_LIMIT`, or as near to it as the system allows."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS rejects values above its own ceiling of 10,240, even when the hard limit is higher.
    for wanted in (TARGET_LIMIT, 10_240):
        allowed = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
        with suppress(ValueError, OSError):
            if _soft_limit() < allowed:
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def max_grpc_connections() -> int:
    return min(MAX_GRPC_CONNECTIONS, _soft_limit() // 4)


def max_http_connections(*, with_grpc: bool = False) -> int:
    reserved = min(MAX_RESERVED, _soft_limit() // 4) + (max_grpc_connections() if with_grpc else 0)
    return min(MAX_HTTP_CONNECTIONS, _soft_limit() - reserved)


def _soft_limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return TARGET_LIMIT if soft == resource.RLIM_INFINITY else soft
