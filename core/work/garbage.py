"""Defers garbage collection until a large GraphQL request has ended.

A large request allocates hundreds of thousands of objects, and reference counting frees them. The collector
would scan them repeatedly for no gain. A full collection would also block the event loop, and so further
delay the weather readings that are waiting to be stored.
"""

import gc

# The collection threshold while collection is deferred. It is more objects than one request can allocate
# within its CPU budget. The collector is not disabled altogether, because other requests keep producing
# garbage while a large request waits for a subgraph.
OBJECTS_WHILE_DEFERRED = 400_000

# Holds the normal threshold while collection is deferred, and is empty otherwise.
_saved_threshold: list[int] = []


def defer() -> None:
    if not _saved_threshold:
        _saved_threshold.append(gc.get_threshold()[0])
        gc.set_threshold(OBJECTS_WHILE_DEFERRED)


def resume() -> None:
    """Restores the normal threshold. A collection that is overdue runs at the next allocation."""
    if _saved_threshold:
        gc.set_threshold(_saved_threshold.pop())
