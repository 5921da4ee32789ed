"""Runs a chaos case in which data is lost, a disk fills or two servers fail, and checks that `barograph
status` reports the cause.
"""

import asyncio
from time import monotonic

from tests.chaos import scenarios
from tests.chaos.api import POLL_SECONDS
from tests.chaos.cases import KAFKA, POSTGRES, Disaster
from tests.chaos.trial import STEP_TIMEOUT_SECONDS, Trial
from tests.support import disasters

REPORT_SECONDS = 60
# Posts and likes are written directly to SQL and cannot be replayed from the event log, so restoring an older
# dump loses them permanently.
REPLAYABLE_SCENARIOS = [
    scenario
    for scenario in scenarios.SCENARIOS
    if scenario.run not in (scenarios.post_in_feed, scenarios.like)
]


def trial_for(environment, case, timing):
    return (DisasterTrial if isinstance(case, Disaster) else Trial)(environment, case, timing)


class DisasterTrial(Trial):
    async def _start_outage(self, station):
        case, cluster = self._case, self._environment.cluster
        url, dump = cluster.settings.database_url, cluster.folder / "older.dump"
        if case.restores_dump:
            await disasters.dump(url, dump)
        if case.restores_dump and not case.wipes_kafka:
            work = asyncio.gather(
                *(scenario.run(self._environment, station) for scenario in REPLAYABLE_SCENARIOS)
            )
            await self._within(STEP_TIMEOUT_SECONDS, "the scenarios did not finish after the dump", work)
        elif case.restores_dump:
            await asyncio.sleep(3)
        if case.fills_disk:
            async with cluster.sql() as sql:
                # Once Postgres has allocated a new WAL segment, a full disk makes it reject writes instead of
                # crashing.
                await sql.execute("SELECT pg_switch_wal(); SELECT txid_current()")
        self._failed_at = monotonic()
        if case.wipes_kafka:
            await asyncio.to_thread(disasters.wipe_kafka, cluster.servers)
        for server in case.kills:
            await asyncio.to_thread(cluster.servers.kill, server)
        if case.fills_disk:
            self._filler_file = await asyncio.to_thread(disasters.fill, cluster.servers.state / POSTGRES)
        if case.restores_dump:
            await disasters.restore(url, dump)

    async def _check_during_outage(self, station):
        if self._case.causes:
            self._start_scenarios(station)
            self._outcome.reported = await self._wait_for_status(self._case.causes, self._failed_at)
            await asyncio.sleep(self._failed_at + self._timing.server_seconds - monotonic())
            self._outcome.affected |= set(self._unfinished(self._scenarios))

    def _end_outage(self):
        case, servers = self._case, self._environment.cluster.servers
        if case.fills_disk:
            self._filler_file.unlink()
        if case.wipes_kafka or case.kills:
            servers.start(*case.kills, *[KAFKA] * case.wipes_kafka)

    async def _recover(self, fresh_station, stations, load_tasks):
        if not self._case.wipes_kafka:
            await super()._recover(fresh_station, stations, load_tasks)
            return
        reporting = asyncio.create_task(self._wait_for_status(["data loss Kafka lost readings"], monotonic()))
        # The stations resend the lost period, as the docs instruct. The audit then expects every reading.
        for station in self._environment.stations:
            self._scenarios[asyncio.create_task(station.send_again())] = "sending again"
        await super()._recover(fresh_station, stations, load_tasks)
        self._outcome.loss_reported = await reporting
        if "data loss" in await self._status("--clear-losses"):
            self._outcome.problems.append("the report of lost data could not be cleared")

    async def _status(self, *flags):
        """Returns the output of `barograph status` if it reports a problem, and otherwise an empty string."""
        result = await asyncio.to_thread(self._environment.cluster.deployment.try_run, "status", *flags)
        return " ".join(result.stdout.split()) if result.returncode == 1 else ""

    async def _wait_for_status(self, causes, since):
        """Waits until `barograph status` reports all the causes. Returns the seconds that this took, or None
        on timeout.
        """
        while True:
            output, seconds = await self._status(), monotonic() - since
            if all(f"FAULT {cause}" in output for cause in causes) and seconds <= REPORT_SECONDS:
                return seconds
            if seconds > REPORT_SECONDS:
                self._outcome.problems.append(f"`status` did not name {causes} within a minute: {output}")
                return None
            await asyncio.sleep(POLL_SECONDS)
