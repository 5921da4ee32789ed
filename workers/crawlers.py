"""The `crawlers` worker: fetches forecasts, airport reports and warnings from the configured providers.

Each provider is a periodic job, so only one process crawls it at a time. One more job fetches on demand. The
crawlers themselves are in `ingest/crawlers/`.
"""

from functools import partial
from importlib import import_module
from itertools import pairwise
from types import ModuleType

from sqlalchemy import Connection

from core.clock import DAY, MINUTE, SECOND, Millis
from core.connections import Connections
from stores import air_quality, demand, providers
from workers.runtime.task_types import PeriodicJob, WorkerTask

# These providers publish one feed of warnings. The others are queried for batches of locations.
WARNING_FEEDS = ("nws", "cap")
AIR_QUALITY = "open-meteo-air"


def tasks(connections: Connections) -> list[WorkerTask]:
    settings = connections.settings
    crawled = settings.providers
    if "nws" in crawled:
        # The US National Weather Service (NWS) gives the area of many warnings as a list of zone codes. The
        # `nws-zones` crawler looks up which zones contain each location.
        crawled = [*crawled, "nws-zones"]
    only_on_demand = [AIR_QUALITY] if settings.live and "open-meteo" in crawled else []

    def clean_up(connection: Connection, now: Millis) -> None:
        demand.trim(connection, now)
        air_quality.trim(connection, now - DAY)
        providers.keep_only(connection, [*crawled, *only_on_demand])
        # A provider that has no crawler is never stale, because nothing is due from it.
        for name in only_on_demand:
            providers.register(connection, name, now + DAY)
            providers.postpone_staleness(connection, name, now + DAY)

    jobs: list[WorkerTask] = [
        PeriodicJob("retire-providers", MINUTE, lambda now: connections.database.write(clean_up, now)),
        *(_crawl_job(connections, name) for name in crawled),
    ]
    if settings.live:
        jobs.append(_on_demand_job(connections, [*crawled, *only_on_demand]))
    return jobs


def _crawl_job(connections: Connections, name: str) -> PeriodicJob:
    from ingest.crawlers.crawler import Crawler
    from ingest.crawlers.feed import poll

    settings = connections.settings
    if name in WARNING_FEEDS:
        read = _module(name).Feed(connections).read
        return PeriodicJob(
            f"crawl-{name}", settings.warning_interval * SECOND, partial(poll, connections, name, read)
        )
    primaries = {fallback: primary for primary, fallback in pairwise(settings.forecast_providers)}
    crawler = Crawler(
        _module(name).provider(connections), connections, primaries.get(name) if settings.live else None
    )
    return PeriodicJob(f"crawl-{name}", SECOND, crawler.run_cycle)


def _on_demand_job(connections: Connections, names: list[str]) -> PeriodicJob:
    from ingest.crawlers.on_demand import OnDemandFetcher

    in_order = [_module(name).provider(connections) for name in names if name not in WARNING_FEEDS]
    return PeriodicJob("fetch-on-demand", SECOND, OnDemandFetcher(connections, in_order).run)


def _module(provider: str) -> ModuleType:
    return import_module(f"ingest.crawlers.{provider.replace('-', '_')}")
