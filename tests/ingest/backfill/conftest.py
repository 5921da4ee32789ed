"""Runs `barograph` commands in this process, against the stand-in archive."""

import os
import sys
from datetime import UTC, datetime

import pytest

from barograph.cli import main
from core import clock
from tests.support.deployment import environment
from tests.support.fixtures import seeded_embedded_settings


class CommandLine:
    def __init__(self, settings, providers, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys
        monkeypatch.setattr(os, "environ", environment(settings) | providers.environment)
        monkeypatch.setattr("barograph.cli.common.start_logging", lambda level: None)

    def set(self, **settings):
        os.environ |= {f"BAROGRAPH_{name.upper()}": str(value) for name, value in settings.items()}

    def run(self, *arguments):
        """Returns the command's exit status, stdout and stderr."""
        self._monkeypatch.setattr(sys, "argv", ["barograph", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *self._capsys.readouterr()

    def backfill(self, location, first, last=None, *flags):
        """Asserts that the command succeeds, and returns its stdout."""
        until = ["--to", last] if last else []
        status, output, errors = self.run("backfill", location, "--from", first, *until, *flags)
        assert status == 0, errors
        return output


class SimulatedClock:
    """Moves only when a backfill waits, or when a test changes `now`."""

    def __init__(self):
        self.now = clock.to_millis(datetime(2026, 6, 20, 12, 0, 30, tzinfo=UTC))
        self.waits = []
        self.while_waiting = lambda: None

    async def wait(self, duration):
        self.waits.append(duration)
        self.now += duration
        self.while_waiting()


@pytest.fixture
def time(providers, monkeypatch):
    simulated = SimulatedClock()
    providers.now = lambda: simulated.now
    monkeypatch.setattr(clock, "now", providers.now)
    monkeypatch.setattr("ingest.backfill.archive.wait", simulated.wait)
    return simulated


@pytest.fixture
def cli(tmp_path, providers, time, monkeypatch, capsys):
    return CommandLine(seeded_embedded_settings(tmp_path), providers, monkeypatch, capsys)
