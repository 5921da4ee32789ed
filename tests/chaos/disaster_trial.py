"""Runs a case in which data is lost, a disk fills or two servers fail, and asks `status` what it says."""

import asyncio
from time import monotonic

from tests import disasters
from tests.chaos import errands
from tests.chaos.api import POLL_SECONDS
from tests.chaos.cases import KAFKA, POSTGRES, Disaster
from tests.chaos.trial import PATIENCE_SECONDS, Trial

REPORT_SECONDS = 60
# Posts and likes go straight to SQL, so a restore takes them away for good.
THROUGH_THE_LOG = [one for one in errands.ERRANDS if one.run not in (errands.post_in_feed, errands.like)]


def trial_for(world, case, form):
    return (DisasterTrial if isinstance(case, Disaster) else Trial)(world, case, form)


class DisasterTrial(Trial):
    async def _take_away(self, site):
        case, cluster = self._case, self._world.cluster
        url, dump = cluster.settings.database_url, cluster.folder / "older.dump"
        if case.restores:
            await disasters.dump(url, dump)
        if case.restores and not case.wipes:
            work = asyncio.gather(*(one.run(self._world, site) for one in THROUGH_THE_LOG))
            await self._within(PATIENCE_SECONDS, "nothing happened after the dump", work)
        elif case.restores:
            await asyncio.sleep(3)
        if case.fills:
            async with cluster.sql() as sql:
                # With a new segment of the write-ahead log in hand, Postgres refuses writes and stays up.
                await sql.execute("SELECT pg_switch_wal(); SELECT txid_current()")
        self._struck_at = monotonic()
        if case.wipes:
            await asyncio.to_thread(disasters.wipe_kafka, cluster.servers)
        for server in case.kills:
            await asyncio.to_thread(cluster.servers.kill, server)
        if case.fills:
            self._ballast = await asyncio.to_thread(disasters.fill, cluster.servers.state / POSTGRES)
        if case.restores:
            await disasters.restore(url, dump)

    async def _go_without(self, site):
        if self._case.causes:
            self._begin_errands(site)
            self._outcome.reported = await self._status_names(self._case.causes, self._struck_at)
            await asyncio.sleep(self._struck_at + self._form.server_seconds - monotonic())
            self._outcome.waited |= set(self._undone(self._errands))

    def _bring_back(self):
        case, servers = self._case, self._world.cluster.servers
        if case.fills:
            self._ballast.unlink()
        if case.wipes or case.kills:
            servers.start(*case.kills, *[KAFKA] * case.wipes)

    async def _recover(self, site, stations, measuring):
        if not self._case.wipes:
            await super()._recover(site, stations, measuring)
            return
        reporting = asyncio.create_task(self._status_names(["data loss Kafka lost readings"], monotonic()))
        # As the manual says, the stations send that period again. The audit then expects every reading.
        for station in self._world.stations:
            self._errands[asyncio.create_task(station.send_again())] = "sending again"
        await super()._recover(site, stations, measuring)
        self._outcome.loss_reported = await reporting
        if "data loss" in await self._status("--clear-losses"):
            self._outcome.faults.append("the report of lost data could not be cleared")

    async def _status(self, *flags):
        done = await asyncio.to_thread(self._world.cluster.deployment.attempt, "status", *flags)
        return " ".join(done.stdout.split()) if done.returncode == 1 else ""

    async def _status_names(self, causes, since):
        """The seconds until `status` failed for all of these causes."""
        while True:
            said, seconds = await self._status(), monotonic() - since
            if all(f"FAULT {cause}" in said for cause in causes) and seconds <= REPORT_SECONDS:
                return seconds
            if seconds > REPORT_SECONDS:
                self._outcome.faults.append(f"`status` did not name {causes} within a minute: {said}")
                return None
            await asyncio.sleep(POLL_SECONDS)
