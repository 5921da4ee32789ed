"""Runs one chaos case: it starts the load, fails a component, restores it, and audits the results.

Scenarios (end-to-end writes whose effects a client waits for) are started just before, during and after the
outage, each time on an unused station.
"""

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
# The timeout for steps that have no documented time limit, such as pausing a worker or completing the
# scenarios that do not need the failed component.
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Form:
    """How long outages last, and how much time recovery may take."""

    server_seconds: float
    """The minimum length of a server's outage. Only an outage longer than a request's time limit can reveal a
    hang.
    """
    process_seconds: float
    """The minimum length of the outage of a Barograph process."""
    is_busy: bool
    """Whether other work shares the machine. Everything is then slower, and a request may time out for
    unrelated reasons.
    """

    @property
    def recovery_seconds(self):
        return RECOVERY_SECONDS * (3 if self.is_busy else 1)


@dataclass
class Outcome:
    case: str
    acknowledged: int = 0
    """The number of readings that were acknowledged."""
    refused: int = 0
    """The number of requests with readings that failed."""
    slowest: float = 0
    """Seconds that the slowest request took."""
    recovery: float | None = None
    """Seconds from restoring the component until the audit passed, or None if it never did."""
    reported: float | None = None
    """Seconds from a disaster until `barograph status` reported its cause."""
    loss_reported: float | None = None
    """Seconds from Kafka's restart until `barograph status` reported the lost data."""
    waited: set[str] = field(default_factory=set)
    """The scenarios that were unfinished, and the requests that failed, while the component was down."""
    faults: list[str] = field(default_factory=list)


class Trial:
    def __init__(self, environment, case, timing):
        self._world, self._case, self._form = environment, case, timing
        self._outcome = Outcome(case.name)
        self._errands = {}
        """Maps each scenario's task to the scenario's name."""
        self._stations_stop = asyncio.Event()

    async def run(self):
        environment, outcome = self._world, self._outcome
        fresh_stations = [await environment.unused_site() for _ in range(SITES_PER_CASE)]
        stations = [*environment.steady, *fresh_stations]
        outcome.acknowledged = -_count_acknowledged(stations)
        load_tasks = [
            asyncio.create_task(station.measure_calm(self._stations_stop)) for station in environment.steady
        ]
        reader_tasks = [
            asyncio.create_task(readers.read(environment.api, kind, gateway))
            for kind in environment.readers
            for gateway in GATEWAYS
        ]
        try:
            await self._within(
                PATIENCE_SECONDS,
                "requests were already failing before the outage",
                self._wait_for_healthy_requests(monotonic()),
            )
            environment.api.calls.clear()
            await self._take_away(fresh_stations[0])
            try:
                await self._go_without(fresh_stations[1])
            finally:
                await asyncio.to_thread(self._bring_back)
            await self._recover(fresh_stations[2], stations, load_tasks)
        finally:
            await stop(*load_tasks, *reader_tasks, *self._errands)
        outcome.acknowledged += _count_acknowledged(stations)
        self._audit_calls(environment.api.calls)
        for loss in await environment.connections.database.read(losses.reported):
            outcome.faults.append(f"a loss is reported that did not happen, or was not cleared: {loss}")
        outcome.faults += [f"{name} has exited" for name in environment.cluster.ended()]
        return outcome

    async def _take_away(self, station):
        environment, case = self._world, self._case
        if case.part in GATEWAYS:
            await self._within(
                PATIENCE_SECONDS,
                "a subscriber did not move to the gateway",
                asyncio.gather(*(subscriber.move_to(case.part) for subscriber in environment.subscribers)),
            )
        async with trap_for(environment, case) as wait_until_paused:
            self._begin_errands(station)
            if job_scenario := CHORES.get(case.part):
                self._errands[asyncio.create_task(job_scenario(environment, station))] = job_scenario.__name__
            await self._within(PATIENCE_SECONDS, "the component never reached its trap", wait_until_paused())
            await asyncio.to_thread(environment.cluster.take_away, case)

    async def _go_without(self, station):
        """Waits out the outage, and checks that everything that does not need the component still works."""
        component, timing, began = self._case.part, self._form, monotonic()
        started = self._begin_errands(station)
        unaffected = [task for task, scenario in started.items() if component not in scenario.needs]
        await asyncio.sleep(timing.server_seconds if component in SERVERS else timing.process_seconds)
        await self._within(
            PATIENCE_SECONDS,
            "requests that do not need the component stopped succeeding",
            self._wait_for_healthy_requests(began, without=component),
        )
        if unaffected:
            await asyncio.wait(unaffected, timeout=PATIENCE_SECONDS)
        self._outcome.faults += [
            f"{name} stopped, though it does not need {component}" for name in self._undone(unaffected)
        ]
        self._outcome.waited |= set(self._undone(self._errands))

    def _bring_back(self):
        self._world.cluster.bring_back(self._case)

    async def _recover(self, station, stations, load_tasks):
        """Waits until all work is finished and correct. The recovery time therefore includes a new round of
        scenarios and the audit.
        """
        restored_at, seconds = monotonic(), self._form.recovery_seconds
        self._begin_errands(station)
        problems = ["readers are failing"]
        try:
            async with asyncio.timeout(seconds):
                await asyncio.wait(self._errands)
                await self._wait_for_healthy_requests(restored_at)
                problems = ["stations cannot report"]
                self._stations_stop.set()
                await asyncio.gather(*load_tasks)
                problems = ["the audit queries are failing"]
                while problems := await self._world.faults(stations):  # noqa: ASYNC110
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            problems = [f"{name} is not done" for name in self._undone(self._errands)] or problems
            self._outcome.faults += [f"{seconds} s after the outage, {problem}" for problem in problems]
            # The servers are deleted when the run ends, so their status must be captured here to show what
            # was stuck.
            status = await asyncio.to_thread(self._world.cluster.deployment.attempt, "status")
            self._outcome.faults.append(f"`status` then printed:\n{status.stdout}")
        else:
            self._outcome.recovery = monotonic() - restored_at
        for task in self._errands:
            self._outcome.faults += (task.done() and task.result()) or []

    def _audit_calls(self, calls):
        outcome = self._outcome
        outcome.refused = sum(call.kind is REPORT and call.failure is not None for call in calls)
        outcome.slowest = max(call.seconds for call in calls)
        outcome.waited |= {call.kind.name for call in calls if call.failure}
        outcome.faults += audit.hangs(calls)
        # The response cache is disabled while Kafka is down, so no request can succeed if Postgres is down as
        # well.
        if not self._form.is_busy and not {KAFKA, POSTGRES} <= self._case.parts:
            outcome.faults += audit.needless_failures(calls, *self._case.parts)

    def _begin_errands(self, station):
        started = {asyncio.create_task(scenario.run(self._world, station)): scenario for scenario in ERRANDS}
        self._errands |= {task: scenario.run.__name__ for task, scenario in started.items()}
        return started

    def _undone(self, tasks):
        return sorted({self._errands[task].replace("_", " ") for task in tasks if not task.done()})

    async def _wait_for_healthy_requests(self, since, without=None):
        """Waits until every type of read, and a station's report, has succeeded at each gateway on its latest
        attempt after `since`. It ignores whatever needs the component `without`.
        """
        kinds = [kind.name for kind in (*self._world.readers, REPORT) if without not in kind.needs]
        wanted = [(name, gateway) for name in kinds for gateway in GATEWAYS if gateway != without]

        def all_succeeded():
            calls = self._world.api.calls
            succeeded = {
                (call.kind.name, call.gateway): not call.failure for call in calls if call.began > since
            }
            return all(map(succeeded.get, wanted))

        await until(all_succeeded)

    async def _within(self, seconds, problem, work):
        """Awaits `work`, and records `problem` if it times out."""
        try:
            await asyncio.wait_for(work, seconds)
        except TimeoutError:
            self._outcome.faults.append(problem)


def _count_acknowledged(stations):
    return sum(len(station.acknowledged) for station in stations)
