"""Builds a process's rate limits.

The counters are shared through Redis if it is configured. Otherwise they are shared only among the worker
processes on the same port.
"""

from barograph.serving.process import Process
from core.rates.limits import RateLimits
from core.rates.sharing import Sharing
from core.rates.tallies import RedisTally, Tally
from core.settings import Settings
from core.tasks import keep_running


def rate_limits(process: Process, settings: Settings) -> RateLimits:
    counters: Tally | None = process.tally_of_copies
    if settings.redis_url:
        counters = redis = RedisTally(
            settings.redis_url, settings.namespace, settings.rate_limit_redis_timeout
        )
        process.resources.push_async_callback(redis.close)
    if counters is None:
        return RateLimits(settings)
    sharing = Sharing(counters)
    process.start(keep_running("sharing rate limits", sharing.run))
    return RateLimits(settings, sharing)
