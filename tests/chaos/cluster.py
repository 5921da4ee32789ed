"""The cluster that the chaos suite tests: Barograph as separate processes on private servers, with methods to
fail and restore each component.
"""

import json
from contextlib import asynccontextmanager

from barograph.admin.installation import open_installation
from barograph.wiring.graph import SUBGRAPHS, subgraph_path
from core.settings import Settings
from scripts.local_servers.server import free_ports
from tests.chaos.cases import GATEWAYS, SERVERS
from tests.support import seeded_locations
from tests.support.deployment import Deployment
from tests.support.fixtures import postgres_connection
from workers import WORKERS

# This limit is never reached. It is set so that the gateways count requests and share the counts through
# Redis.
RATE = "60000/minute"


def cluster_settings(servers, folder, provider_url):
    addresses = {name.removeprefix("BAROGRAPH_").lower(): url for name, url in servers.environment().items()}
    return Settings(
        data=folder / "data",
        **addresses,
        **{f"rate_limit_{caller}": RATE for caller in ("anonymous", "user", "partner", "station")},
        kafka_partitions=2,
        min_population=seeded_locations.LARGE_CITY,
        delivery_allowed_networks=["127.0.0.1"],
        providers=["nws"],
        provider_contact="chaos@example.org",
        nws_url=provider_url,
    )


def layout(cases):
    """Maps each process's name to its roles. A role that some case kills gets a process of its own."""
    killed_components = {component for case in cases for component in case.components}
    processes = {name: ["gateway", "ingest"] for name in GATEWAYS}
    for kind, names in (("subgraph", SUBGRAPHS), ("worker", WORKERS)):
        for role in (f"{kind}:{name}" for name in names):
            processes.setdefault(role if role in killed_components else f"{kind}s", []).append(role)
    return processes


class Cluster:
    """The processes and servers under test. `fail` and `restore` block until they have taken effect."""

    def __init__(self, servers, settings, cases, folder):
        self.settings = settings
        self.servers = servers
        self.folder = folder
        deployment = self.deployment = Deployment(settings, folder)
        deployment.roles = layout(cases)
        # The ports are not ephemeral ones, which the kernel could give to an outgoing connection while the
        # process is down.
        deployment.ports = dict(zip(deployment.roles, free_ports(len(deployment.roles)), strict=True))
        hosts = {role: name for name, roles in deployment.roles.items() for role in roles}
        urls = {
            name: deployment.url_of(hosts[f"subgraph:{name}"]) + subgraph_path(name) for name in SUBGRAPHS
        }
        del deployment.environment["BAROGRAPH_SUBGRAPH_URL"]
        deployment.environment["BAROGRAPH_KEEP_READINGS_DAYS"] = "30"
        deployment.environment["BAROGRAPH_SUBGRAPH_URLS"] = json.dumps(urls)
        for name in deployment.roles:
            database_url = f"{settings.database_url}?application_name={name}"
            deployment.extra_environments[name] = {"BAROGRAPH_DATABASE_URL": database_url}

    def sql(self):
        return postgres_connection(self.settings.database_url)

    @asynccontextmanager
    async def installed(self):
        """Sets up the database, and yields connections like those that a CLI command opens."""
        await seeded_locations.keep_large_cities(self.settings)
        async with open_installation(self.settings) as connections:
            yield connections

    def fail(self, case):
        if case.component not in SERVERS:
            self.deployment.kill(case.component)
        elif case.freezes:
            self.servers.freeze(case.component)
        else:
            self.servers.kill(case.component)

    def restore(self, case):
        if case.component not in SERVERS:
            self.deployment.start(case.component)
        elif case.freezes:
            self.servers.thaw(case.component)
        else:
            self.servers.start(case.component)

    def exited_processes(self):
        """Returns the names of the processes that have exited."""
        return [name for name, process in self.deployment.processes.items() if process.poll() is not None]
