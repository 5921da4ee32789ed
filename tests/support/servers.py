"""A pytest plugin that gives tests real Postgres, Kafka, Redis, Elasticsearch and S3."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "servers"
SHARED_STATE_FOLDER = pytest.StashKey[Path]()
IS_EXTERNAL = pytest.StashKey[bool]()


def pytest_configure(config):
    """Chooses the shared servers, and unsets BAROGRAPH_* variables to protect the developer's own data."""
    config.stash[SHARED_STATE_FOLDER], config.stash[IS_EXTERNAL] = _choose_shared_servers(config)
    environment = pytest.MonkeyPatch()
    config.add_cleanup(environment.undo)
    for name in list(os.environ):
        if name.upper().startswith("BAROGRAPH_"):
            environment.delenv(name)


def _choose_shared_servers(config):
    """Returns the shared servers' state folder, and whether they were started outside this test run."""
    if hasattr(config, "workerinput"):
        return Path(config.workerinput["servers"]), config.workerinput["servers_given"]
    if running := os.environ.get("BAROGRAPH_TEST_SERVERS"):
        return config.invocation_params.dir / running, True
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    return cleanup.enter_context(private_servers()).state, False


def pytest_configure_node(node):
    node.workerinput["servers"] = str(node.config.stash[SHARED_STATE_FOLDER])
    node.workerinput["servers_given"] = node.config.stash[IS_EXTERNAL]


def unavailable(reason):
    """Skips the test because something that it needs is missing. In CI, the test fails instead."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


class Servers:
    """One set of servers, named `postgres`, `kafka`, `redis`, `elasticsearch`, `s3` and `pgbouncer`.

    Each method blocks until it has taken effect: from async code, call it through `asyncio.to_thread`.
    """

    def __init__(self, state):
        self.state = state
        self.failures = ""

    def command(self, *arguments):
        return [sys.executable, str(SCRIPT), "--state", str(self.state), *arguments]

    def run(self, *arguments):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True)

    def try_to_start(self, *names):
        """Starts the available servers. For any other, `address` later reports why it did not start."""
        self.failures = self.run("start", *names).stderr

    def install(self, *names):
        """Installs the servers, and skips the test if one is unavailable."""
        installed = self.run("install", *names)
        if installed.returncode != 0:
            unavailable(installed.stderr.strip())

    def start(self, *names):
        """Starts or restarts the named servers, or all but `s3` and `pgbouncer`."""
        self.install(*names)
        self._run_checked("start", *names)

    def configure(self, name, settings, files=()):
        """Adds lines to a server's configuration before it starts, and returns the folder for `files`."""
        folder = self.state / name / ".extra"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "settings").write_text(settings.replace("{folder}", str(folder)))
        for file in files:
            shutil.copy(file, folder)
        return folder

    def ports(self, name):
        return json.loads((self.state / name / "ports.json").read_text())

    def stop(self, *names):
        self._run_checked("stop", *names)

    def kill(self, name):
        self._run_checked("kill", name)

    def freeze(self, name):
        self._run_checked("freeze", name)

    def thaw(self, name):
        self._run_checked("thaw", name)

    def environment(self, *names):
        """Returns the BAROGRAPH_* variables for the named running servers, or for all running servers."""
        exports = self._run_checked("env", *names).splitlines()
        return dict(shlex.split(line)[1].split("=", 1) for line in exports)

    def address(self, name):
        """A running server's address, which stays the same across restarts."""
        for address in self.environment(name).values():
            return address
        reasons = (line for line in self.failures.splitlines() if line.startswith(f"{name}: "))
        return unavailable(next(reasons, f"{name} is not running in {self.state}"))

    def _run_checked(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout


@contextmanager
def private_servers():
    """Yields a new set with no server started. Its servers are stopped and its data is deleted afterwards."""
    # The folder is not under tmp_path: when tests run as root, the servers run as the user `nobody`, who
    # cannot enter that folder.
    state = Path(tempfile.mkdtemp(prefix="barograph-servers-"))
    state.chmod(0o755)
    servers = Servers(state)
    # The cleanup process waits on a pipe, in its own session where Ctrl-C does not reach it. It therefore
    # runs even if pytest is killed.
    cleaner = subprocess.Popen(
        ["sh", "-c", 'read -r _; exec "$@"', "sh", *servers.command("stop", "--remove")],
        stdin=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        yield servers
    finally:
        cleaner.communicate(b"\n")
    assert cleaner.returncode == 0, f"the servers in {state} could not be removed"


@pytest.fixture(scope="session")
def session_servers(pytestconfig):
    """The servers that all tests share. A test must not stop or reconfigure them."""
    servers = Servers(pytestconfig.stash[SHARED_STATE_FOLDER])
    if not pytestconfig.stash[IS_EXTERNAL]:
        servers.try_to_start()
    return servers


@pytest.fixture(scope="session")
def postgres_url(session_servers):
    return session_servers.address("postgres")


@pytest.fixture(scope="session")
def kafka_address(session_servers):
    return session_servers.address("kafka")


@pytest.fixture(scope="session")
def redis_url(session_servers):
    return session_servers.address("redis")


@pytest.fixture(scope="session")
def elasticsearch_url(session_servers):
    return session_servers.address("elasticsearch")


@pytest.fixture(scope="module")
def s3_settings():
    """The archive's settings for an S3 server, which runs only while the module that needs it does."""
    with private_servers() as servers:
        servers.start("s3")
        yield {
            name.removeprefix("BAROGRAPH_").lower(): value for name, value in servers.environment().items()
        }


@pytest.fixture
def own_servers():
    """Servers for this test alone. None runs until the test calls, for example,
    `own_servers.start("kafka")`.
    """
    with private_servers() as servers:
        yield servers
