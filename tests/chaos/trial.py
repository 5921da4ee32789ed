"""Runs one case: load, the outage, the return, and the audit."""

import asyncio
from dataclasses import dataclass, field
from time import monotonic

from core.tasks import stop
from stores import losses
from tests.chaos import audit, readers
from tests.chaos.api import POLL_SECONDS
from tests.chaos.cases import GATEWAYS, KAFKA, POSTGRES, SERVERS
from tests.chaos.chores import CHORES
from tests.chaos.errands import ERRANDS, until
from tests.chaos.stations import REPORT
from tests.chaos.traps import trap_for
from tests.chaos.world import SITES_PER_CASE

RECOVERY_SECONDS = 30
# For what has no promised time: to catch a worker, and for the errands that do not need the dead part.
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Form:
    server_seconds: float
    """The shortest outage of a server. Only one that outlasts a request's bound can show a hang."""
    process_seconds: float
    is_busy: bool
    """Other work shares the machine, so a request may time out for reasons of its own, and all is slower."""

    @property
    def recovery_seconds(self):
        return RECOVERY_SECONDS * (3 if self.is_busy else 1)


@dataclass
class Outcome:
    case: str
    acknowledged: int = 0
    """Readings."""
    refused: int = 0
    """Requests with readings."""
    slowest: float = 0
    recovery: float | None = None
    reported: float | None = None
    """Seconds from a disaster until `status` named its cause."""
    loss_reported: float | None = None
    """Seconds from Kafka's return until `status` reported what it had lost."""
    waited: set[str] = field(default_factory=set)
    """The errands that were not done, and the requests that failed, while the part was away."""
    faults: list[str] = field(default_factory=list)


class Trial:
    def __init__(self, world, case, form):
        self._world, self._case, self._form = world, case, form
        self._outcome = Outcome(case.name)
        self._errands = {}
        """Each one's task, with its name."""
        self._stations_stop = asyncio.Event()

    async def run(self):
        world, outcome = self._world, self._outcome
        sites = [await world.unused_site() for _ in range(SITES_PER_CASE)]
        stations = [*world.steady, *sites]
        outcome.acknowledged = -_acknowledged(stations)
        measuring = [asyncio.create_task(one.measure_calm(self._stations_stop)) for one in world.steady]
        reading = [
            asyncio.create_task(readers.read(world.api, kind, gateway))
            for kind in world.readers
            for gateway in GATEWAYS
        ]
        try:
            await self._within(PATIENCE_SECONDS, "readers were failing before", self._answered(monotonic()))
            world.api.calls.clear()
            await self._take_away(sites[0])
            try:
                await self._go_without(sites[1])
            finally:
                await asyncio.to_thread(self._bring_back)
            await self._recover(sites[2], stations, measuring)
        finally:
            await stop(*measuring, *reading, *self._errands)
        outcome.acknowledged += _acknowledged(stations)
        self._judge_calls(world.api.calls)
        for loss in await world.connections.database.read(losses.reported):
            outcome.faults.append(f"a loss is reported that did not happen, or was not cleared: {loss}")
        outcome.faults += [f"{name} has ended" for name in world.cluster.ended()]
        return outcome

    async def _take_away(self, site):
        world, case = self._world, self._case
        if case.part in GATEWAYS:
            await self._within(
                PATIENCE_SECONDS,
                "a subscriber is elsewhere",
                asyncio.gather(*(one.move_to(case.part) for one in world.subscribers)),
            )
        async with trap_for(world, case) as caught:
            self._begin_errands(site)
            if chore := CHORES.get(case.part):
                self._errands[asyncio.create_task(chore(world, site))] = chore.__name__
            await self._within(PATIENCE_SECONDS, "it was not caught at work", caught())
            await asyncio.to_thread(world.cluster.take_away, case)

    async def _go_without(self, site):
        part, form, began = self._case.part, self._form, monotonic()
        begun = self._begin_errands(site)
        spared = [task for task, errand in begun.items() if part not in errand.needs]
        await asyncio.sleep(form.server_seconds if part in SERVERS else form.process_seconds)
        await self._within(
            PATIENCE_SECONDS, "readers stopped without it", self._answered(began, without=part)
        )
        if spared:
            await asyncio.wait(spared, timeout=PATIENCE_SECONDS)
        self._outcome.faults += [
            f"{name} stopped, though it does not need {part}" for name in self._undone(spared)
        ]
        self._outcome.waited |= set(self._undone(self._errands))

    def _bring_back(self):
        self._world.cluster.bring_back(self._case)

    async def _recover(self, site, stations, measuring):
        """All must be done and right, so the time includes that of new errands and of the audit."""
        returned, seconds = monotonic(), self._form.recovery_seconds
        self._begin_errands(site)
        amiss = ["readers are failing"]
        try:
            async with asyncio.timeout(seconds):
                await asyncio.wait(self._errands)
                await self._answered(returned)
                amiss = ["stations cannot report"]
                self._stations_stop.set()
                await asyncio.gather(*measuring)
                amiss = ["the audit has no answer"]
                while amiss := await self._world.faults(stations):  # noqa: ASYNC110
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            amiss = [f"{name} is not done" for name in self._undone(self._errands)] or amiss
            self._outcome.faults += [f"{seconds} s after its return, {fault}" for fault in amiss]
            # The servers are gone once the run has ended, and only they can tell what was stuck.
            status = await asyncio.to_thread(self._world.cluster.deployment.attempt, "status")
            self._outcome.faults.append(f"`status` then said:\n{status.stdout}")
        else:
            self._outcome.recovery = monotonic() - returned
        for task in self._errands:
            self._outcome.faults += (task.done() and task.result()) or []

    def _judge_calls(self, calls):
        outcome = self._outcome
        outcome.refused = sum(call.kind is REPORT and call.failure is not None for call in calls)
        outcome.slowest = max(call.seconds for call in calls)
        outcome.waited |= {call.kind.name for call in calls if call.failure}
        outcome.faults += audit.hangs(calls)
        # Without Kafka the cache is off, so without Postgres as well nothing can be answered.
        if not self._form.is_busy and not {KAFKA, POSTGRES} <= self._case.parts:
            outcome.faults += audit.needless_failures(calls, *self._case.parts)

    def _begin_errands(self, site):
        begun = {asyncio.create_task(errand.run(self._world, site)): errand for errand in ERRANDS}
        self._errands |= {task: errand.run.__name__ for task, errand in begun.items()}
        return begun

    def _undone(self, tasks):
        return sorted({self._errands[task].replace("_", " ") for task in tasks if not task.done()})

    async def _answered(self, since, without=None):
        """Returns once each gateway's latest answer to each reader, and to a station, is good and new."""
        kinds = [kind.name for kind in (*self._world.readers, REPORT) if without not in kind.needs]
        wanted = [(name, gateway) for name in kinds for gateway in GATEWAYS if gateway != without]

        def is_so():
            calls = self._world.api.calls
            is_good = {
                (call.kind.name, call.gateway): not call.failure for call in calls if call.began > since
            }
            return all(map(is_good.get, wanted))

        await until(is_so)

    async def _within(self, seconds, fault, work):
        try:
            await asyncio.wait_for(work, seconds)
        except TimeoutError:
            self._outcome.faults.append(fault)


def _acknowledged(stations):
    return sum(len(station.acknowledged) for station in stations)
