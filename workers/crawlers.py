"""The `crawlers` worker: polls the configured providers for forecasts, airport reports and warnings.

Each provider is a periodic job, so only one process crawls it at a time. The crawlers themselves are in
`ingest/crawlers/`.
"""

from functools import partial
from importlib import import_module

from core.clock import MINUTE, SECOND, Millis
from core.connections import Connections
from stores import providers
from workers.runtime.task_types import PeriodicJob, WorkerTask

# These providers publish one feed of warnings. The others are queried for batches of locations.
WARNING_FEEDS = ("nws", "cap")


def tasks(connections: Connections) -> list[WorkerTask]:
    names = connections.settings.providers
    if "nws" in names:
        # The US National Weather Service (NWS) gives the area of many warnings as a list of zone codes. The
        # `nws-zones` crawler looks up which zones contain each location.
        names = [*names, "nws-zones"]

    async def remove_unconfigured(_: Millis) -> None:
        await connections.database.write(providers.keep_only, names)

    return [
        PeriodicJob("retire-providers", MINUTE, remove_unconfigured),
        *(_crawl_job(connections, name) for name in names),
    ]


def _crawl_job(connections: Connections, name: str) -> PeriodicJob:
    from ingest.crawlers.crawler import Crawler
    from ingest.crawlers.feed import poll

    module = import_module(f"ingest.crawlers.{name.replace('-', '_')}")
    if name in WARNING_FEEDS:
        interval = connections.settings.warning_interval * SECOND
        return PeriodicJob(
            f"crawl-{name}", interval, partial(poll, connections, name, module.Feed(connections).read)
        )
    provider = module.provider(connections)
    return PeriodicJob(f"crawl-{name}", SECOND, Crawler(provider, connections).run_cycle)
