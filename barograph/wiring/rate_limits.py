"""Builds a process's rate limits.

The request counters are shared through Redis if it is configured. Otherwise they are shared only among the
server processes that listen on the same port, if there are several.
"""

from barograph.serving.process import Process
from core.rates.counters import CounterStore, CounterSync, RedisCounterStore
from core.rates.limiter import RateLimits
from core.runtime.tasks import keep_running
from core.settings import Settings


def rate_limits(process: Process, settings: Settings) -> RateLimits:
    counters: CounterStore | None = process.shared_rate_counters
    if settings.redis_url:
        counters = redis = RedisCounterStore(
            settings.redis_url, settings.namespace, settings.rate_limit_redis_timeout
        )
        process.resources.push_async_callback(redis.close)
    if counters is None:
        return RateLimits(settings)
    counter_sync = CounterSync(counters)
    process.start(keep_running("sharing rate limits", counter_sync.run))
    return RateLimits(settings, counter_sync)
