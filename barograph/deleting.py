"""Takes back a station's readings."""

from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from barograph.time_flags import parse_time
from core.clock import Millis, rfc3339
from core.errors import BadInputError
from core.log.base import EventLog
from core.weather.events import Retraction, stamp_retraction
from core.weather.topics import READINGS
from core.weather.validation import EARLIEST, MAX_AHEAD
from stores import retractions
from stores.history.spans import Span
from stores.registration import known_location, known_station
from workers.history.retracting import widened


def delete_readings(
    connection: Connection, log: EventLog, code: str, since: str, until: str, now: Millis
) -> Retraction:
    station = known_station(connection, code)
    zone = ZoneInfo(known_location(connection, station.location).time_zone)
    start, end = parse_time("--from", since, zone), parse_time("--to", until, zone, whole_day=True)
    if start >= end:
        raise BadInputError("--to must be later than --from; a reading at the time of --to is kept")
    span = Span(station.location, station.code, max(start, EARLIEST), min(end, now + MAX_AHEAD + 1))
    if span.start >= span.stop:
        raise BadInputError("no reading can lie in that range: it is in the future or before 1800")
    if (whole := widened(connection, span)) != span:
        raise BadInputError(
            "the range cuts an hour or day whose readings are trimmed, and which can only go whole; "
            f"use --from {rfc3339(whole.start)} --to {rfc3339(whole.stop)}"
        )
    retraction = stamp_retraction(station.code, station.location, span.start, span.stop, now)
    # Known from this commit on, or a file imported next could overtake it and be dropped as a repeat.
    retractions.add(connection, [retraction])
    log.stage(connection, READINGS.messages(station.location, [retraction]))
    return retraction
