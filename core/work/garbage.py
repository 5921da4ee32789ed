"""Puts garbage collections off until a large request has ended.

Such a request makes objects by the hundred thousand, and frees them itself. Collections would walk them
again and again for nothing, and a full one would hold up readings on top of the request's own longest step.
"""

import gc

# Above what a whole budget holds. It bounds the garbage of others while a large request waits for a subgraph.
OBJECTS_WHILE_DEFERRED = 400_000

_usual: list[int] = []


def defer() -> None:
    if not _usual:
        _usual.append(gc.get_threshold()[0])
        gc.set_threshold(OBJECTS_WHILE_DEFERRED)


def resume() -> None:
    """Any collection that is due runs at the next allocation."""
    if _usual:
        gc.set_threshold(_usual.pop())
