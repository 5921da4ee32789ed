"""The chaos suite's test environment: a running cluster, its simulated clients, and the results that those
clients expect so far.

Steady stations report once a second throughout a case. Scenario stations are each used for one round of the
end-to-end scenarios in `scenarios.py`.
"""

import asyncio
import secrets
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

import aiohttp

from barograph.admin.tokens import issue
from core.clock import DAY, now, rfc3339
from core.connections import Connections
from core.runtime.tasks import stop
from stores.alerts.subscriptions import MAX_SUBSCRIPTIONS
from tests.chaos import audit, readers, scenarios, traps
from tests.chaos.api import HISTORY_HANG_SECONDS, POLL_SECONDS, ApiClient, RequestFailedError, RequestType
from tests.chaos.cases import GATEWAYS, POSTGRES, SERVERS, Disaster
from tests.chaos.cluster import Cluster, cluster_settings
from tests.chaos.external_servers import ExternalServers
from tests.chaos.stations import Station
from tests.chaos.subscribers import EVENT, EventStreamSubscriber, SocketSubscriber, Subscriber
from tests.support import disasters

STEADY_STATIONS = 10
# A case runs the scenarios three times: before, during and after its outage.
STATIONS_PER_CASE = 3
# One user subscribes to every station, so the subscription limit caps the number of stations. One station is
# used to warm up the cluster.
CASES_PER_CLUSTER = (MAX_SUBSCRIPTIONS - STEADY_STATIONS - 1) // STATIONS_PER_CASE
SET_UP_SECONDS = 240
DISK_MEGABYTES = 1000
SCOPES = {"operator": ["admin"], "reader": [], "spotter": [], "visitor": []}

STORED = RequestType(
    "auditing readings",
    {POSTGRES},
    """query ($id: ID!, $from: DateTime!, $to: DateTime!, $first: Date!, $last: Date!) { station(id: $id) {
      raw: series(from: $from, to: $to, step: RAW) { time }
      hours: series(from: $from, to: $to) { precipitation }
      days: history(from: $first, to: $last) { precipitation } } }""",
    caller="operator",
    time_limit=HISTORY_HANG_SECONDS,
)
ADD_WEBHOOK = RequestType(
    "adding a webhook",
    {POSTGRES},
    "mutation ($url: String!) { addWebhook(url: $url) { secret } }",
    caller="reader",
)
EVENTS = RequestType(
    "polling alerts",
    {POSTGRES, readers.ALERT},
    f"""query ($ids: [ID!], $after: String) {{
      alertEvents(locationIds: $ids, after: $after, first: 1000) {{
        nodes {{ {EVENT} }} pageInfo {{ endCursor }} }}
    }}""",
)


@dataclass
class Environment:
    cluster: Cluster
    connections: Connections
    api: ApiClient
    external: ExternalServers
    steady_stations: list[Station]
    scenario_stations: list[Station]
    """Each of these is used for one round of scenarios, and so reports one storm."""
    first_cursor: str
    subscribers: list[Subscriber]
    readers: list[RequestType]
    expected_alerts: set[audit.AlertKey] = field(default_factory=set)
    liked: list[str] = field(default_factory=list)
    captured: list[str] = field(default_factory=list)

    @property
    def stations(self):
        return [*self.steady_stations, *self.scenario_stations]

    async def unused_station(self):
        """Returns an unused scenario station, after it has reported once so that its key has
        been verified.
        """
        station = next(station for station in self.scenario_stations if not station.readings)
        station.queue_reading(now() - DAY // 24, windSpeed=5)
        await station.report()
        return station

    async def problems(self, stations):
        """Audits these stations' readings, and every alert and count since the start. Returns the problems
        found.
        """
        start, end = rfc3339(now() - DAY), rfc3339(now() + DAY)
        span = {"from": start, "to": end, "first": start[:10], "last": end[:10]}
        problems = []
        stored = await asyncio.gather(
            *(self.api.query(STORED, id=station.code, **span) for station in stations)
        )
        for station, data in zip(stations, stored, strict=True):
            problems += audit.readings(station.code, station.acknowledged, data["station"])
        polled = await self.api.query(
            EVENTS, ids=[station.code for station in self.stations], after=self.first_cursor
        )
        problems += audit.alerts("polling", self.expected_alerts, polled["alertEvents"]["nodes"])
        for subscriber in self.subscribers:
            problems += audit.alerts(subscriber.name, self.expected_alerts, subscriber.received)
        problems += audit.alerts("webhook", self.expected_alerts, list(self.external.delivered.values()))
        return [*problems, *await self._audit_counts()]

    async def _audit_counts(self):
        codes = {station.code for station in self.scenario_stations}
        top = (await self.api.query(scenarios.TOP))["trendingOperations"]
        counted = [
            operation["name"]
            for operation in top
            if operation["name"] in codes
            for _ in range(operation["count"])
        ]
        problems = list(audit.exactly_once("captured requests", self.captured, counted))
        for id in self.liked[-STATIONS_PER_CASE:]:
            if (count := (await self.api.query(scenarios.LIKES, id=id))["post"]["likeCount"]) != 1:
                problems.append(f"{id} has {count} likes, not 1")
        async with self.cluster.sql() as sql:
            if letters := await sql.fetch("SELECT * FROM dead_letters"):
                problems.append(f"there are {len(letters)} dead letters, such as {letters[0]!s:.300}")
        return problems


@asynccontextmanager
async def running_environment(cases, servers, folder):
    """Starts a cluster that can run the given cases, and yields its environment. The processes write their
    logs to `folder`.
    """
    async with AsyncExitStack() as stack:
        if any(isinstance(case, Disaster) and case.fills_disk for case in cases):
            stack.enter_context(disasters.small_disk(servers.state / POSTGRES, DISK_MEGABYTES))
            stack.callback(servers.stop, POSTGRES)
        await asyncio.to_thread(servers.start, *SERVERS)
        external = await stack.enter_async_context(ExternalServers().serving())
        cluster = Cluster(servers, cluster_settings(servers, folder, external.url), cases, folder)
        connections = await stack.enter_async_context(cluster.installed())
        await traps.install(cluster, cases)
        tokens = {name: await issue(connections, name, scopes, 86_400) for name, scopes in SCOPES.items()}
        await asyncio.to_thread(stack.enter_context(cluster.deployment).start)
        session = await stack.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        )
        api = ApiClient(session, {name: cluster.deployment.url_of(name) for name in GATEWAYS}, tokens)
        try:
            async with asyncio.timeout(SET_UP_SECONDS):
                environment = await _populate(
                    cluster, connections, api, external, 1 + STATIONS_PER_CASE * len(cases)
                )
                for subscriber in environment.subscribers:
                    stack.push_async_callback(stop, asyncio.create_task(subscriber.listen()))
                await _warm_up(environment)
        except TimeoutError:
            failures = {call.kind.name: call.failure for call in api.calls if call.failure}
            raise AssertionError(f"the cluster never worked; see {folder}: {failures}") from None
        yield environment


async def _populate(cluster, connections, api, external, sites):
    stations = [Station(api, f"buoy{number:03}", number) for number in range(STEADY_STATIONS + sites)]
    codes = [station.code for station in stations]
    for station in stations:
        await station.register(connections)
    for caller, change in (
        ("spotter", 'updateProfile(name: "Spotter") { id }'),
        ("reader", 'follow(userId: "user:spotter") { id }'),
        *(("reader", f'subscribeToAlerts(locationId: "{code}") {{ id }}') for code in codes),
    ):
        await api.query(RequestType("setting up", {POSTGRES}, f"mutation {{ {change} }}", caller=caller))
    await _add_webhook(api, external)
    cursor = (await api.query(EVENTS, ids=codes))["alertEvents"]["pageInfo"]["endCursor"]
    steady, sites = stations[:STEADY_STATIONS], stations[STEADY_STATIONS:]
    subscribers = [
        subscriber_class(api, codes, cursor) for subscriber_class in (EventStreamSubscriber, SocketSubscriber)
    ]
    return Environment(
        cluster,
        connections,
        api,
        external,
        steady,
        sites,
        cursor,
        subscribers,
        readers.request_types(codes[0]),
    )


async def _add_webhook(api, external):
    """Registers the webhook. An attempt that timed out may also have created one, so each attempt uses a
    different URL.
    """
    while True:
        external.webhook_name = secrets.token_hex(4)
        variables = {"url": f"{external.url}/webhooks/{external.webhook_name}"}
        with suppress(RequestFailedError):
            return await api.send(ADD_WEBHOOK, {"query": ADD_WEBHOOK.query, "variables": variables})
        await asyncio.sleep(POLL_SECONDS)


async def _warm_up(environment):
    """Runs every scenario once. Afterwards every worker is running and the search index is complete."""
    warm_up_station = await environment.unused_station()
    async with asyncio.TaskGroup() as tasks:
        for scenario in scenarios.SCENARIOS:
            tasks.create_task(scenario.run(environment, warm_up_station))
        for station in environment.steady_stations:
            station.queue_reading(now(), windSpeed=4)
            tasks.create_task(station.report())
