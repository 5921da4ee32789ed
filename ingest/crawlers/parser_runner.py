"""Parses weather providers' responses without blocking the event loop for long.

A large response is parsed in a child process, which runs this module as its main program. A thread would not
help: a parser holds the GIL, and the event loop would have to wait for the GIL after every row that it reads
from SQLite.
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

# Responses up to this size are parsed in this process. That takes tens of milliseconds, whereas starting a
# process takes hundreds.
MAX_INLINE_BYTES = 128 * 1024
MAX_CHILDREN = 2


class ParserRunner:
    def __init__(self) -> None:
        self._child_slots = asyncio.Semaphore(MAX_CHILDREN)
        self._inline_lock = asyncio.Lock()

    async def read(
        self, parse: Callable[Concatenate[bytes, P], T], body: bytes, /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Returns `parse(body, ...)`. `parse` must be a top-level function, so that it can be pickled.

        Raises BadInputError if `parse` raises it, or if the child process dies.
        """
        if len(body) > MAX_INLINE_BYTES:
            async with self._child_slots:
                return await _run_in_child(partial(parse, body, *args, **kwargs))
        async with self._inline_lock:
            started_at = time.monotonic()
            try:
                return parse(body, *args, **kwargs)
            finally:
                # Pause for as long as the parsing took. Serving a client's request takes many iterations of
                # the event loop, so yielding only once between responses would not be enough.
                await asyncio.sleep(time.monotonic() - started_at)


async def _run_in_child(call: Callable[[], T]) -> T:
    pipe = asyncio.subprocess.PIPE
    # The -P flag keeps the working directory out of the import path.
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        output, stderr = await child.communicate(pickle.dumps(call))
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if child.returncode:
        last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BadInputError(
            f"the process that parsed the response ended with status {child.returncode}: {last_line}"
        )
    result: T | BadInputError = pickle.loads(output)
    if isinstance(result, BadInputError):
        raise result
    return result


def _child_main() -> None:
    call = pickle.load(sys.stdin.buffer)
    try:
        result = call()
    except BadInputError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _child_main()
