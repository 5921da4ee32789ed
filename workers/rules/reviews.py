"""Reviews users' rules when a forecast changes, when a nearer source appears, and as time passes."""

from collections.abc import Sequence

from sqlalchemy import Connection

from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.events.changes import INVALIDATE_ALL_TAG, tag
from core.log.base import Message
from core.settings import Settings
from core.weather.rules.records import Rule
from core.weather.storms.episodes import CLEAR_AFTER_MISSING
from core.weather.topics import READINGS, WEATHER
from stores import cache_tags
from stores.alerts import detector_state, rule_inputs, rules
from stores.alerts.rule_reviews import Review
from stores.bookkeeping import jobs
from stores.stations import uptime
from workers import pipeline
from workers.alerts import statuses
from workers.runtime.catch_up import wait_until_caught_up

JOB_NAME = "rules-clock"
CHECK_INTERVAL = 30 * SECOND
# Under load, nearly all changes are readings that no rule is waiting for.
BATCH_INTERVAL_SECONDS = 0.5
# This is small, so that live readings never wait long for one of these writes to finish.
RULES_PER_WRITE = 50
CATCH_UP_SECONDS = 30.0

FORECAST_PREFIX = tag("forecast", "")
_CURRENT_PREFIX = tag("current", "")
_FIRST_READING_PREFIX = cache_tags.first_reading_in_cell(0).removesuffix("0")


def on_changes(settings: Settings, connection: Connection, tags: list[str]) -> list[Message]:
    """Reviews the rules that the changed data, as named by its cache tags, can affect."""
    with_forecast, with_reading, first_readings = (
        {name.removeprefix(prefix) for name in tags if name.startswith(prefix)}
        for prefix in (FORECAST_PREFIX, _CURRENT_PREFIX, _FIRST_READING_PREFIX)
    )
    # The tags of some readings may have been lost.
    if INVALIDATE_ALL_TAG in tags:
        with_reading |= rule_inputs.awaited_locations(connection)
    if not (with_forecast or with_reading or first_readings):
        return []
    # With the lock, a rule that is being created either sees the changed data itself or is found here.
    rules.lock(connection)
    now = clock.now()
    cells = rule_inputs.cells_near_readings_in(connection, set(map(int, first_readings)))
    ids = rules.ids_in_cells(connection, {(cell,) for cell in cells})
    ids |= rules.ids_in_cells(connection, rule_inputs.take_arrived(connection, with_reading, now))
    affected = rules.by_ids(connection, ids)
    affected |= {rule.id: rule for rule in rules.reading_forecasts_of(connection, with_forecast)}
    if not affected:
        return []
    review = Review(connection, settings, now, affected.values())
    for index, rule in enumerate(review.stored.values()):
        if index < RULES_PER_WRITE:
            review.review(rule, may_lose_source=False)
        else:
            review.postpone(rule, now)
    if len(affected) > RULES_PER_WRITE:
        jobs.make_due(connection, JOB_NAME, now)
    return review.save()


async def review_due(connections: Connections, now: Millis) -> None:
    database = connections.database
    due = await database.read(rules.due, now, RULES_PER_WRITE)
    # A source is not silent if its readings are only waiting in the event log.
    has_caught_up = False
    while due:
        if not has_caught_up and any(map(rules.source_of, due)):
            has_caught_up = await _has_caught_up(connections)
        await database.write(review_rules, connections, [rule.id for rule in due], now, has_caught_up)
        due = await database.read(rules.due, now, RULES_PER_WRITE)


async def _has_caught_up(connections: Connections) -> bool:
    for consumer, topic in ((pipeline.NAME, READINGS), (rules.CONSUMER, WEATHER)):
        if not await wait_until_caught_up(connections, consumer, topic.name, CATCH_UP_SECONDS):
            return False
    return True


def review_rules(
    connection: Connection, connections: Connections, ids: Sequence[str], now: Millis, has_caught_up: bool
) -> None:
    rules.lock(connection)
    review = Review(connection, connections.settings, now, rules.by_ids(connection, ids).values())
    for rule in review.stored.values():
        if rule.station and not rule.criterion.forecast_hours:
            _check_station(connection, review, rule, now, has_caught_up)
        else:
            review.review(rule, may_lose_source=has_caught_up)
    connections.log.stage(connection, review.save())


def _check_station(
    connection: Connection, review: Review, rule: Rule, now: Millis, has_caught_up: bool
) -> None:
    """Ends the rule's alert if its station has gone silent, or has stopped sending the measurement."""
    key, series = rules.source_of(rule), review.series_of(rule)
    if not (rule.state.episode and key and series):
        review.postpone(rule, None)
        return
    detector = detector_state.get(connection, [key])[key]
    station = statuses.stations_of(connection, [key]).get(key)
    arrivals = detector.arrivals
    timeout = statuses.silence_timeout(detector, station) or arrivals.compute_timeout(
        None, 0 if arrivals.has_reported else statuses.MIN_NON_STATION_INTERVAL
    )
    # Time when Barograph itself was down does not count.
    up_since, last_value = uptime.up_since(connection, now), series.newest.received_at if series.newest else 0
    lost_at = min(
        max(arrivals.last or last_value, up_since) + timeout,
        max(last_value, up_since) + max(timeout, CLEAR_AFTER_MISSING),
    )
    if now >= lost_at and has_caught_up:
        review.lose_source(rule)
    else:
        review.postpone(rule, max(lost_at, now + 1))
