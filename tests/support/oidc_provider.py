"""Runs a real OpenID provider, npm's `oidc-provider`, on loopback. Any name signs in with any password."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.node import node_modules


@contextmanager
def running_oidc_provider(callback_url, client_secret, audience):
    """Yields the provider's URL. Its client for browser sign-in has the id `barograph`."""
    source = Path(__file__).with_suffix(".mjs").read_text()
    command = ["node", "--input-type=module", "--eval", source, callback_url, client_secret, audience]
    folder, pipe = node_modules("oidc-provider@9.16.1"), subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True) as process:
        yield next(line.split()[1] for line in process.stdout if line.startswith("ready "))
