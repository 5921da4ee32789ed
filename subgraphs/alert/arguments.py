"""What `alerts` and `alertEvents` are asked for, and their limits."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import strawberry

from core import work
from core.errors import BadInputError
from core.weather.alerts import AlertKind, Interest, Severity
from stores.alerts.events import clock_position
from stores.alerts.resuming import CursorExpiredError, Reader
from subgraphs.alert.types import WEATHER_KINDS, Info
from subgraphs.shared.access import caller, user_of
from subgraphs.shared.loading import KEY_WORK
from subgraphs.shared.nodes import MAX_ID, checked_text
from subgraphs.shared.places import all_known
from subgraphs.shared.refusals import cursor_expired, unauthenticated

MAX_LOCATIONS = 1000
MAX_PAGE = 1000


async def checked_reader(
    info: Info, ids: list[strawberry.ID] | None, kinds: list[AlertKind], min_severity: Severity
) -> Reader:
    if not isinstance(ids, list):
        if not caller(info):
            message = "Give `locationIds`: only a caller who has signed in has locations of their own."
            raise unauthenticated(message)
        # The default must not hide a kind that a subscription names, such as LOW_BATTERY.
        allowed = frozenset(AlertKind if set(kinds) == set(WEATHER_KINDS) else kinds)
        return Reader(Interest(frozenset(), allowed, min_severity), user_of(info).key)
    if len(ids) > MAX_LOCATIONS:
        raise BadInputError(f"`locationIds` holds {len(ids):,} ids; give at most {MAX_LOCATIONS:,}")
    given = [checked_text("locationIds", one, MAX_ID) for one in ids]
    work.spend(KEY_WORK * len(given))
    places = await info.context.database.read(all_known, given)
    return Reader(Interest(frozenset(place.id for place in places), frozenset(kinds), min_severity))


def position(cursor: str, head: int) -> int:
    # One from another installation may lie ahead, and would silently pass over the events up to it.
    # One from before a restore is past the head too, but behind the clock.
    if not re.fullmatch(r"[0-9]{1,18}", cursor) or int(cursor) > max(head, clock_position()):
        raise BadInputError(
            "`after` is not a cursor from this server; give an event's `cursor` or an `endCursor`"
        )
    return int(cursor)


@contextmanager
def telling_of_expiry() -> Iterator[None]:
    try:
        yield
    except CursorExpiredError:
        raise cursor_expired(
            "Some events after that cursor are no longer kept. Get a new one from `alertEvents` "
            "without `after`, and then read `Location.alerts` for what is in force."
        ) from None
