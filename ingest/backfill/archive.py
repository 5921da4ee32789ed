"""Requests past weather from Open-Meteo's archive, within the quota that it shares with the server."""

import asyncio
from collections.abc import Callable, Iterable
from datetime import date
from http import HTTPStatus
from urllib.parse import urlsplit

import aiohttp

from core import clock
from core.clock import HOUR, MINUTE, SECOND, Millis, to_datetime
from core.connections import Connections
from core.errors import BadInputError, BarographError, UnavailableError
from ingest.backfill.plan import FIRST_DAY, Days
from ingest.crawlers import open_meteo
from ingest.crawlers.client import Response, fetch_url, redact
from ingest.crawlers.quota import Buckets, Priority, SharedQuota
from ingest.parsers.open_meteo_archive import VARIABLES, ArchiveHours, read_archive
from stores import providers

FREE_URL = "https://archive-api.open-meteo.com/v1/archive"
CUSTOMER_URL = "https://customer-archive-api.open-meteo.com/v1/archive"
MAX_DAYS_PER_REQUEST = 366
# Local days overlap up to this many more UTC days, which Open-Meteo counts too.
EXTRA_UTC_DAYS = 2
# The waits before each new attempt at a request that failed.
RETRY_DELAYS = (2 * SECOND, 4 * SECOND, 8 * SECOND, 16 * SECOND, 32 * SECOND, MINUTE)
# The backfill stops if the archive asks it to wait for longer than this.
MAX_RETRY_AFTER = 5 * MINUTE

OnWait = Callable[[Millis, str | None], None]
"""Is told how long the backfill is about to wait, and after what error. None means the quota."""


class Archive:
    def __init__(self, connections: Connections, session: aiohttp.ClientSession) -> None:
        self._database, self._settings, self._session = connections.database, connections.settings, session
        self._key = open_meteo.api_key(self._settings)
        self._url = str(self._settings.open_meteo_archive_url or (CUSTOMER_URL if self._key else FREE_URL))
        self._quotas = open_meteo.quotas(self._settings)
        self._quota = SharedQuota(self._database, open_meteo.NAME, self._quotas)

    @property
    def host(self) -> str:
        # The rest of a configured URL may hold a password.
        return urlsplit(self._url).netloc.rpartition("@")[2]

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    @property
    def days_per_request(self) -> int:
        # A request of the largest size would wait until nothing else had used the quota for a while.
        calls = max(1, self._quota.largest_request(Priority.BACKGROUND) / 2)
        return max(
            days
            for days in range(1, MAX_DAYS_PER_REQUEST + 1)
            if open_meteo.calls_per_location(len(VARIABLES), days + EXTRA_UTC_DAYS) <= calls
        )

    async def time_waiting_for_quota(self, requests: Iterable[Days]) -> Millis:
        """Estimates how long the requests will wait in total, if nothing else uses the quota meanwhile."""
        usage = (await self._database.read(providers.load_rate_state, open_meteo.NAME)).fully_available_at
        buckets, start = Buckets(self._quotas), clock.now()
        time = start
        for calls in map(calls_for, requests):
            time = max(time, buckets.available_at(usage, calls, Priority.BACKGROUND))
            usage = buckets.after_spending(usage, calls, time)
        return time - start

    async def fetch(self, days: Days, on_wait: OnWait) -> ArchiveHours:
        """Returns the hours of the UTC days that cover `days`. It raises once retrying is of no use."""
        first, last = _utc_days(days)
        query = open_meteo.common_query(self._settings, [days.location]) | {
            "start_date": first.isoformat(),
            "end_date": last.isoformat(),
            "hourly": ",".join(VARIABLES),
            "wind_speed_unit": "ms",
        }
        delays = iter(RETRY_DELAYS)
        while True:
            await self._spend(calls_for(days), on_wait)
            response = await fetch_url(self._session, self._url, query, {}, clock.now())
            if (response := open_meteo.check_response(response)).error is None:
                break
            error = redact(response.error, self._key)
            self._raise_if_lasting(response, error)
            if (delay := next(delays, None)) is None:
                raise UnavailableError(f"{self.host} failed {len(RETRY_DELAYS) + 1} times in a row: {error}")
            # Other programs at this address may have used up the minute's calls, which reset with the minute.
            until_reset = MINUTE - clock.now() % MINUTE + SECOND if "Minutely" in error else 0
            delay = max(delay, until_reset, response.retry_after)
            on_wait(delay, error)
            await wait(delay)
        try:
            return read_archive(response.body, days.location, clock.now())
        except BadInputError as error:
            raise BarographError(
                f"the response of {self.host} cannot be used: {redact(str(error), self._key)}"
            ) from None

    async def _spend(self, calls: float, on_wait: OnWait) -> None:
        while (
            available_at := await self._quota.try_spend(calls, Priority.BACKGROUND, clock.now())
        ) is not None:
            delay = max(0, available_at - clock.now())
            on_wait(delay, None)
            await wait(delay)

    def _raise_if_lasting(self, response: Response, error: str) -> None:
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            if "Hourly" in error or "Daily" in error:
                raise UnavailableError(
                    f"Open-Meteo's quota is used up, perhaps by another program at this IP address: {error}"
                )
        elif response.status == HTTPStatus.FORBIDDEN and self._key:
            raise BarographError(
                "the plan of BAROGRAPH_OPEN_METEO_KEY does not include the archive; upgrade it or, "
                f"for non-commercial use, run the backfill with that setting empty: {error}"
            )
        elif not response.may_be_an_outage:
            raise BarographError(f"{self.host} refused the request: {error}")
        if response.retry_after > MAX_RETRY_AFTER:
            raise UnavailableError(
                f"{self.host} asks for a pause of {response.retry_after // MINUTE} minutes: {error}"
            )


async def wait(duration: Millis) -> None:
    await asyncio.sleep(duration / SECOND)


def calls_for(days: Days) -> float:
    """Returns how many calls Open-Meteo counts for a request for these days."""
    first, last = _utc_days(days)
    return open_meteo.calls_per_location(len(VARIABLES), (last - first).days + 1)


def _utc_days(days: Days) -> tuple[date, date]:
    """Returns the first and last UTC days to request.

    Days are requested in UTC, because Open-Meteo would apply today's UTC offset to all of them. The rain of
    the last hour comes with the next whole hour. The archive rejects a day outside 1940 to today.
    """
    first, last = (to_datetime(time).date() for time in (days.start, days.end + -days.end % HOUR))
    return max(first, FIRST_DAY), min(last, to_datetime(clock.now()).date())
