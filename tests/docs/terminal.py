"""A bash session that runs a page's shell blocks in order, as if a reader pasted them."""

import os
import re
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.fixtures import eventually

FAILED = "This command failed:"
BAROGRAPH_SERVER = r"(?:barograph (?:serve|gateway)|scripts/run)\b"
# These commands run until they are stopped. Each prints a line that matches _READY once it has started.
_LONG_RUNNING = re.compile(
    rf"^(?:\w+=\S+ )*(?:{BAROGRAPH_SERVER}|node \S+|python \S+\.py|python3 -m http\.server|curl -N).*",
    re.MULTILINE,
)
_READY = re.compile(r"is ready|^id:|^Serving HTTP", re.MULTILINE)
TIMEOUT_SECONDS = 90


class BlockFiles(NamedTuple):
    """The files of one pasted block: its output, and a marker that is created when it ends."""

    output: Path
    ended: Path


class Terminal:
    def __init__(self, folder, scratch, environment):
        """Commands run in `folder`. The session writes its scripts and their output to `scratch`."""
        self._scratch = scratch
        self._blocks = []
        # Without fail-with-body, curl exits 0 even on an HTTP error.
        (scratch / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\n")
        self._bash = subprocess.Popen(
            ["bash", "--norc"],
            cwd=folder,
            env={**environment, "CURL_HOME": str(scratch)},
            stdin=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._type(f"set -E -o pipefail; trap 'echo \"{FAILED} $BASH_COMMAND\" >&2' ERR")

    async def paste(self, text):
        """Runs `text`, and returns its output once it has ended or every server that it starts is ready."""
        script = self._scratch / f"{len(self._blocks)}.sh"
        script.write_text(text)
        files = BlockFiles(script.with_suffix(".out"), script.with_suffix(".ended"))
        files.output.touch()
        self._blocks.append(files)
        long_running = _LONG_RUNNING.findall(text)
        blocks_the_shell = any(not command.endswith("&") for command in long_running)
        run = f"source '{script}' >>'{files.output}' 2>&1 </dev/null; touch '{files.ended}'"
        self._type(f"{{ {run}; }} {'&' if blocks_the_shell else ''}")

        def is_done_or_ready():
            shell_is_free = blocks_the_shell or files.ended.exists()
            output = files.output.read_text()
            assert shell_is_free, f"{text}has not ended:\n{output}"
            assert FAILED in output or len(_READY.findall(output)) >= len(long_running), (
                f"{text}printed:\n{output}"
            )
            return True

        await eventually(is_done_or_ready, TIMEOUT_SECONDS)
        return files.output.read_text()

    def printed(self):
        return "\n".join(files.output.read_text() for files in self._blocks)

    def close(self):
        os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.communicate()

    def _type(self, line):
        print(line, file=self._bash.stdin, flush=True)
