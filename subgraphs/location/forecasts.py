"""Finds the forecast that a location shows, and works out its status.

That forecast is the location's own or, if it has no fresh one, that of a location nearby. An outlook is one
location's forecasts merged into one.
"""

from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

import strawberry
from sqlalchemy import Connection

from core import clock, work
from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.weather import sharing
from core.weather.current import Observation
from core.weather.outlook import Outlook
from stores import demand, forecasts
from stores.demand import Demand, Subject
from stores.locations import Location, LocationKind

# Current conditions that are estimated from a forecast change this often.
ESTIMATE_INTERVAL = 15 * MINUTE
# A response that lacks fresh data is cached only this long, because no cache tag announces a failed fetch.
OUTDATED_TTL = 2 * SECOND
# No provider leaves a forecast unchanged for longer. If a later fetch brought no new one, it has not been
# processed yet.
MAX_UNCHANGED = 12 * HOUR
# The charges to the request's CPU budget, in units of about one microsecond.
NEARBY_SEARCH_WORK = 25
NEARBY_FORECAST_WORK = 6
ESTIMATE_WORK = 100


@strawberry.enum(description="How recent a location's forecast is or, if it is missing or old, why.")
class ForecastStatus(Enum):
    FRESH = strawberry.enum_value("FRESH", description="The forecast is up to date.")
    STALE = strawberry.enum_value(
        "STALE", description="The forecast is old. If the server fetches on demand, it is being refreshed."
    )
    PENDING = strawberry.enum_value(
        "PENDING", description="The forecast has not arrived yet. Ask again in a few seconds."
    )
    NO_PROVIDER = strawberry.enum_value(
        "NO_PROVIDER",
        description="No provider is set up for this location. Start the server with `--live`.",
    )
    OVER_QUOTA = strawberry.enum_value(
        "OVER_QUOTA",
        description="The provider's quota, or the caller's share of it, is used up. Any old forecast is "
        "still returned.",
    )
    PROVIDER_FAILING = strawberry.enum_value(
        "PROVIDER_FAILING",
        description="The last request to the provider failed. Any old forecast is still returned.",
    )


class ShownForecast(NamedTuple):
    """The forecast that a location shows."""

    owner: str
    """The id of the location that the forecast was made for, or should be fetched for."""
    outlook: Outlook = Outlook()
    distance_km: float | None = None
    """The distance to the owner, if that is another location."""
    stale_at: Millis = 0
    row: Demand | None = None
    """The state of fetching the owner's forecast."""
    has_searched_nearby: bool = False

    def is_usable(self, now: Millis) -> bool:
        return bool(self.outlook.days) and self.outlook.days[-1].day.end > now

    def is_fresh(self, now: Millis) -> bool:
        return now < self.stale_at and self.is_usable(now)

    def check_again_at(self, now: Millis) -> Millis:
        """Returns when the status may next change without a change of the forecast."""
        return self.stale_at if self.is_fresh(now) else now + OUTDATED_TTL

    def status(self, now: Millis, *, is_on_demand: bool, is_refused: bool) -> ForecastStatus:
        if self.is_fresh(now):
            return ForecastStatus.FRESH
        if is_refused:
            return ForecastStatus.OVER_QUOTA
        if self.row and self.row.problem:
            return ForecastStatus(self.row.problem.value)
        if self.is_usable(now):
            return ForecastStatus.STALE
        return ForecastStatus.PENDING if is_on_demand or self.row else ForecastStatus.NO_PROVIDER

    def best_current(self, observation: Observation | None, now: Millis) -> Observation | None:
        """Returns the forecast's estimate for now, unless `observation` is at least as recent."""
        time = now - now % ESTIMATE_INTERVAL
        if not self.is_usable(now) or (observation and observation.time >= time):
            return observation
        work.spend(ESTIMATE_WORK)
        if not (step := self.outlook.estimate_at(time)):
            return observation
        return Observation(step.source, time, time, 0, step.measurements(), distance_km=self.distance_km)


def shown_forecasts(
    connection: Connection, targets: Collection[Location], stale_after: Millis, now: Millis
) -> dict[Location, ShownForecast]:
    """Chooses for each location the nearest fresh forecast that it may show, or else the nearest old one."""
    by_owner = _own_forecasts(connection, {location.id for location in targets}, stale_after)
    shown = {location: by_owner[location.id] for location in targets}
    without_fresh = [location for location in targets if not shown[location].is_fresh(now)]
    work.spend(NEARBY_SEARCH_WORK * len(without_fresh))
    candidates = {}
    for location, nearby in forecasts.near(connection, without_fresh).items():
        work.spend(NEARBY_FORECAST_WORK * len(nearby))
        shareable = sharing.shareable(
            nearby, location.time_zone, is_point=location.kind is LocationKind.POINT
        )
        others = [other for other in shareable if other.location != location.id]
        # Only two forecasts are loaded, however many there are nearby.
        newest = max(others, key=lambda other: other.issued_at, default=None)
        nearest_recent = next((other for other in others if now - other.issued_at < stale_after), None)
        candidates[location] = [other for other in (nearest_recent, newest) if other]
    owners = {other.location for others in candidates.values() for other in others}
    by_owner |= _own_forecasts(connection, owners - by_owner.keys(), stale_after)
    for location, others in candidates.items():
        options = [
            shown[location],
            *(by_owner[other.location]._replace(distance_km=round(other.distance_km, 1)) for other in others),
        ]
        best = max(options, key=lambda option: (option.is_fresh(now), option.is_usable(now)))
        shown[location] = best._replace(has_searched_nearby=True)
    return shown


def _own_forecasts(connection: Connection, ids: set[str], stale_after: Millis) -> dict[str, ShownForecast]:
    # The outlooks are read first. A first forecast that arrives between the reads then counts as missing, and
    # is waited for, rather than as stale.
    outlooks = forecasts.outlooks_by_location(connection, ids)
    issue_times = forecasts.issue_times(connection, ids)
    rows = demand.get(connection, [(id, Subject.FORECAST) for id in ids])
    by_id = {}
    for id in ids:
        row = rows.get((id, Subject.FORECAST))
        # A fetch that returns an unchanged forecast stores nothing, but shows that it is still the latest.
        issued_at = issue_times.get(id, 0)
        checked_at = max(issued_at, min(row.fetched_at if row else 0, issued_at + MAX_UNCHANGED))
        by_id[id] = ShownForecast(id, outlooks.get(id, Outlook()), None, checked_at + stale_after, row)
    return by_id


def pending_forecasts(connection: Connection, ids: set[str]) -> set[str]:
    """Returns the locations whose forecast has neither arrived nor failed to."""
    recent = clock.now() - DAY
    arrived = {id for id, issued_at in forecasts.issue_times(connection, ids).items() if issued_at > recent}
    rows = demand.get(connection, [(id, Subject.FORECAST) for id in ids - arrived]).values()
    return {row.location for row in rows if row.wanted_at or not row.problem}
