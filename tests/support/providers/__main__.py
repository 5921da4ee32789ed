"""Runs the stand-in providers until Ctrl-C, so that `serve --live` and `backfill` can be tried offline."""

import argparse
import signal
from contextlib import suppress

from tests.support.providers import running_providers

parser = argparse.ArgumentParser(prog="python -m tests.support.providers", description=__doc__)
parser.add_argument("--port", type=int, default=0, help="the port on 127.0.0.1; by default, any free one")
with running_providers(parser.parse_args().port) as server, suppress(KeyboardInterrupt):
    for name, url in server.environment.items():
        print(f"export {name}={url}", flush=True)
    signal.pause()
