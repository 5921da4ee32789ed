"""Reads a provider's replies without holding up the event loop: a large one in a process of its own.

A thread would not do: a parser holds the GIL, and the event loop would wait for it at every row of SQLite.
"""

import asyncio
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from core.errors import BadInputError

P = ParamSpec("P")
T = TypeVar("T")

# A reply of this size is read in tens of milliseconds, and starting a process takes hundreds.
SMALL_BYTES = 128 * 1024
MAX_CHILDREN = 2


class ReplyReader:
    def __init__(self) -> None:
        self._children = asyncio.Semaphore(MAX_CHILDREN)
        self._on_loop = asyncio.Lock()

    async def read(
        self, parse: Callable[Concatenate[bytes, P], T], body: bytes, /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """`parse` must be a top-level function. Raises BadInputError if it does, or if its process dies."""
        if len(body) > SMALL_BYTES:
            async with self._children:
                return await _in_child(partial(parse, body, *args, **kwargs))
        async with self._on_loop:
            began = time.monotonic()
            try:
                return parse(body, *args, **kwargs)
            finally:
                # A request needs many turns of the loop, so one turn between replies would not be enough.
                await asyncio.sleep(time.monotonic() - began)


async def _in_child(call: Callable[[], T]) -> T:
    pipe = asyncio.subprocess.PIPE
    # -P keeps the working folder out of the import path.
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        output, complaint = await child.communicate(pickle.dumps(call))
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if child.returncode:
        last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise BadInputError(
            f"the process that read the reply ended with status {child.returncode}: {last_line}"
        )
    outcome: T | BadInputError = pickle.loads(output)
    if isinstance(outcome, BadInputError):
        raise outcome
    return outcome


def _answer_parent() -> None:
    call = pickle.load(sys.stdin.buffer)
    try:
        outcome = call()
    except BadInputError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _answer_parent()
