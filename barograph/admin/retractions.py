"""Deletes a station's readings or backfilled weather in a time range, for `barograph readings delete`.

It does so by publishing a retraction: an event on the `readings` topic that makes each consumer delete those
readings from its own tables.
"""

from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from barograph.admin.time_options import parse_time
from core.clock import Millis, rfc3339
from core.errors import BadInputError
from core.log.base import EventLog
from core.weather.events import Retraction, new_retraction
from core.weather.providers import OPEN_METEO_ARCHIVE
from core.weather.topics import READINGS
from core.weather.validation import EARLIEST_TIME, MAX_CLOCK_SKEW
from stores.history.spans import Span
from stores.locations import Location
from stores.readings import retractions
from stores.stations.registration import require_location, require_station
from workers.history.retraction_steps import widen_to_trimmed_periods


def delete_readings(
    connection: Connection, log: EventLog, id: str, since: str, until: str, now: Millis
) -> Retraction:
    """Validates the range and publishes a retraction for the station, in the caller's transaction.

    `since` and `until` are the raw values of `--from` and `--to`.
    """
    station = require_station(connection, id)
    location = require_location(connection, station.location)
    return _retract(connection, log, location, station.code, since, until, now)


def delete_backfill(
    connection: Connection, log: EventLog, id: str, since: str, until: str, now: Millis
) -> Retraction:
    """As `delete_readings`, for the readings that `barograph backfill` has fetched for a location."""
    location = require_location(connection, id)
    return _retract(connection, log, location, OPEN_METEO_ARCHIVE, since, until, now)


def _retract(
    connection: Connection,
    log: EventLog,
    location: Location,
    source: str,
    since: str,
    until: str,
    now: Millis,
) -> Retraction:
    zone = ZoneInfo(location.time_zone)
    start, end = parse_time("--from", since, zone), parse_time("--to", until, zone, whole_day=True)
    if start >= end:
        raise BadInputError("--to must be later than --from; a reading at the time of --to is kept")
    # A reading's time may be slightly in the future, if the station's clock is fast. The span's end is
    # exclusive.
    span = Span(location.id, source, max(start, EARLIEST_TIME), min(end, now + MAX_CLOCK_SKEW + 1))
    if span.start >= span.stop:
        raise BadInputError("that range cannot contain readings: it is in the future or before 1800")
    # Where retention has deleted (trimmed) the raw readings, only hourly or daily summaries remain, and a
    # summary cannot be partly deleted.
    if (widened_span := widen_to_trimmed_periods(connection, span)) != span:
        raise BadInputError(
            "the range splits an hour or day of which only a summary remains, which must be deleted whole; "
            f"use --from {rfc3339(widened_span.start)} --to {rfc3339(widened_span.stop)}"
        )
    retraction = new_retraction(source, location.id, span.start, span.stop, now)
    # The retraction is also stored in this transaction. Otherwise the readings of a file imported next could
    # reach the deduplicating consumer before the retraction does, and be discarded as duplicates.
    retractions.add(connection, [retraction])
    log.stage(connection, READINGS.messages(location.id, [retraction]))
    return retraction
