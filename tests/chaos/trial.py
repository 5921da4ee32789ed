"""Runs one chaos case: it starts the load, fails a component, restores it, and audits the results.

Scenarios (end-to-end writes whose effects a client waits for) are started just before, during and after the
outage, each time on an unused station.
"""

import asyncio
from dataclasses import dataclass, field
from time import monotonic

from core.runtime.tasks import stop
from stores.bookkeeping import losses
from tests.chaos import audit, readers
from tests.chaos.api import POLL_SECONDS
from tests.chaos.cases import GATEWAYS, KAFKA, POSTGRES, SERVERS
from tests.chaos.environment import STATIONS_PER_CASE
from tests.chaos.job_scenarios import JOB_SCENARIOS
from tests.chaos.scenarios import SCENARIOS, until
from tests.chaos.stations import REPORT
from tests.chaos.traps import trap_for

RECOVERY_SECONDS = 30
# The timeout for steps that have no documented time limit, such as pausing a worker or completing the
# scenarios that do not need the failed component.
STEP_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Timing:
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
    rejected: int = 0
    """The number of requests with readings that failed."""
    slowest: float = 0
    """Seconds that the slowest request took."""
    recovery: float | None = None
    """Seconds from restoring the component until the audit passed, or None if it never did."""
    reported: float | None = None
    """Seconds from a disaster until `barograph status` reported its cause."""
    loss_reported: float | None = None
    """Seconds from Kafka's restart until `barograph status` reported the lost data."""
    affected: set[str] = field(default_factory=set)
    """The scenarios that were unfinished, and the requests that failed, while the component was down."""
    problems: list[str] = field(default_factory=list)


class Trial:
    def __init__(self, environment, case, timing):
        self._environment, self._case, self._timing = environment, case, timing
        self._outcome = Outcome(case.name)
        self._scenarios = {}
        """Maps each scenario's task to the scenario's name."""
        self._stations_stop = asyncio.Event()

    async def run(self):
        environment, outcome = self._environment, self._outcome
        fresh_stations = [await environment.unused_station() for _ in range(STATIONS_PER_CASE)]
        stations = [*environment.steady_stations, *fresh_stations]
        outcome.acknowledged = -_count_acknowledged(stations)
        load_tasks = [
            asyncio.create_task(station.report_steadily(self._stations_stop))
            for station in environment.steady_stations
        ]
        reader_tasks = [
            asyncio.create_task(readers.read(environment.api, kind, gateway))
            for kind in environment.readers
            for gateway in GATEWAYS
        ]
        try:
            await self._within(
                STEP_TIMEOUT_SECONDS,
                "requests were already failing before the outage",
                self._wait_for_healthy_requests(monotonic()),
            )
            environment.api.calls.clear()
            await self._start_outage(fresh_stations[0])
            try:
                await self._check_during_outage(fresh_stations[1])
            finally:
                await asyncio.to_thread(self._end_outage)
            await self._recover(fresh_stations[2], stations, load_tasks)
        finally:
            await stop(*load_tasks, *reader_tasks, *self._scenarios)
        outcome.acknowledged += _count_acknowledged(stations)
        self._audit_calls(environment.api.calls)
        for loss in await environment.connections.database.read(losses.reported):
            outcome.problems.append(f"a loss is reported that did not happen, or was not cleared: {loss}")
        outcome.problems += [f"{name} has exited" for name in environment.cluster.exited_processes()]
        return outcome

    async def _start_outage(self, station):
        environment, case = self._environment, self._case
        if case.component in GATEWAYS:
            await self._within(
                STEP_TIMEOUT_SECONDS,
                "a subscriber did not move to the gateway",
                asyncio.gather(
                    *(subscriber.move_to(case.component) for subscriber in environment.subscribers)
                ),
            )
        async with trap_for(environment, case) as wait_until_paused:
            self._start_scenarios(station)
            if job_scenario := JOB_SCENARIOS.get(case.component):
                self._scenarios[asyncio.create_task(job_scenario(environment, station))] = (
                    job_scenario.__name__
                )
            await self._within(
                STEP_TIMEOUT_SECONDS, "the component never reached its trap", wait_until_paused()
            )
            await asyncio.to_thread(environment.cluster.fail, case)

    async def _check_during_outage(self, station):
        """Waits out the outage, and checks that everything that does not need the component still works."""
        component, timing, began = self._case.component, self._timing, monotonic()
        started = self._start_scenarios(station)
        unaffected = [task for task, scenario in started.items() if component not in scenario.needs]
        await asyncio.sleep(timing.server_seconds if component in SERVERS else timing.process_seconds)
        await self._within(
            STEP_TIMEOUT_SECONDS,
            "requests that do not need the component stopped succeeding",
            self._wait_for_healthy_requests(began, without=component),
        )
        if unaffected:
            await asyncio.wait(unaffected, timeout=STEP_TIMEOUT_SECONDS)
        self._outcome.problems += [
            f"{name} stopped, though it does not need {component}" for name in self._unfinished(unaffected)
        ]
        self._outcome.affected |= set(self._unfinished(self._scenarios))

    def _end_outage(self):
        self._environment.cluster.restore(self._case)

    async def _recover(self, station, stations, load_tasks):
        """Waits until all work is finished and correct. The recovery time therefore includes a new round of
        scenarios and the audit.
        """
        restored_at, seconds = monotonic(), self._timing.recovery_seconds
        self._start_scenarios(station)
        problems = ["readers are failing"]
        try:
            async with asyncio.timeout(seconds):
                await asyncio.wait(self._scenarios)
                await self._wait_for_healthy_requests(restored_at)
                problems = ["stations cannot report"]
                self._stations_stop.set()
                await asyncio.gather(*load_tasks)
                problems = ["the audit queries are failing"]
                while problems := await self._environment.problems(stations):  # noqa: ASYNC110
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            problems = [f"{name} is not done" for name in self._unfinished(self._scenarios)] or problems
            self._outcome.problems += [f"{seconds} s after the outage, {problem}" for problem in problems]
            # The servers are deleted when the run ends, so their status must be captured here to show what
            # was stuck.
            status = await asyncio.to_thread(self._environment.cluster.deployment.try_run, "status")
            self._outcome.problems.append(f"`status` then printed:\n{status.stdout}")
        else:
            self._outcome.recovery = monotonic() - restored_at
        for task in self._scenarios:
            self._outcome.problems += (task.done() and task.result()) or []

    def _audit_calls(self, calls):
        outcome = self._outcome
        outcome.rejected = sum(call.kind is REPORT and call.failure is not None for call in calls)
        outcome.slowest = max(call.seconds for call in calls)
        outcome.affected |= {call.kind.name for call in calls if call.failure}
        outcome.problems += audit.hangs(calls)
        # The response cache is disabled while Kafka is down, so no request can succeed if Postgres is down as
        # well.
        if not self._timing.is_busy and not {KAFKA, POSTGRES} <= self._case.components:
            outcome.problems += audit.unexpected_failures(calls, *self._case.components)

    def _start_scenarios(self, station):
        started = {
            asyncio.create_task(scenario.run(self._environment, station)): scenario for scenario in SCENARIOS
        }
        self._scenarios |= {task: scenario.run.__name__ for task, scenario in started.items()}
        return started

    def _unfinished(self, tasks):
        return sorted({self._scenarios[task].replace("_", " ") for task in tasks if not task.done()})

    async def _wait_for_healthy_requests(self, since, without=None):
        """Waits until every type of read, and a station's report, has succeeded at each gateway on its latest
        attempt after `since`. It ignores whatever needs the component `without`.
        """
        kinds = [kind.name for kind in (*self._environment.readers, REPORT) if without not in kind.needs]
        wanted = [(name, gateway) for name in kinds for gateway in GATEWAYS if gateway != without]

        def all_succeeded():
            calls = self._environment.api.calls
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
            self._outcome.problems.append(problem)


def _count_acknowledged(stations):
    return sum(len(station.acknowledged) for station in stations)
