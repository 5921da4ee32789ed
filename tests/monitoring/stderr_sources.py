"""A program that triggers every way in which Python and the HTTP server write to standard error on their own:
uncaught exceptions, warnings and errors in finalizers.

`test_logs.py` runs it to check that all of that output is formatted as log records.
"""

import asyncio
import signal
import threading
import warnings

from barograph.cli.common import settings_and_logging
from barograph.observability.logs import report_fatal_error
from barograph.serving import server


class FailingFinalizer:
    def __del__(self):
        raise IndexError


async def crashing_app(scope, receive, send):
    raise OSError("/v1/ecowitt/a-stations-key")


async def request_then_stop(address):
    reader, writer = await asyncio.open_connection(*address)
    writer.write(b"GET /unguarded HTTP/1.0\r\n\r\n")
    await reader.read()
    writer.close()
    signal.raise_signal(signal.SIGTERM)


def main():
    _, limits = server.fit_to_descriptors(settings_and_logging())
    address = server.free_address("127.0.0.1", 0)

    async def assemble(process, _):
        process.fast_routes["/unguarded"] = crashing_app
        process.on_listening.append(lambda: process.start(request_then_stop(address)))

    server.run(address, 1, assemble, limits)
    warnings.warn("a warning", stacklevel=1)
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start()
    thread.join()
    FailingFinalizer()
    report_fatal_error("cannot reach redis://:open-sesame@cache")
    raise KeyError("the end")


if __name__ == "__main__":
    main()
