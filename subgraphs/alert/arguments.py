"""Validates the arguments of the `alerts` subscription and the queries for alerts and their events."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import strawberry

from core import work
from core.errors import BadInputError
from core.weather.alerts import AlertFilter, AlertKind, Severity
from stores.alerts.cursors import CursorExpiredError
from stores.alerts.events import clock_position
from stores.alerts.selection import Selection
from subgraphs.alert.coverage import Gap
from subgraphs.alert.types import Info
from subgraphs.shared.access import caller_identity, caller_user, require_user
from subgraphs.shared.alerts import WEATHER_KINDS
from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_text
from subgraphs.shared.errors import cursor_expired, unauthenticated
from subgraphs.shared.loaders import KEY_WORK
from subgraphs.shared.lookups import require_locations

MAX_LOCATIONS = 1000
MAX_PAGE = 1000


async def checked_selection(
    info: Info,
    ids: list[strawberry.ID] | None,
    kinds: Iterable[AlertKind],
    min_severity: Severity,
    max_locations: int = MAX_LOCATIONS,
) -> Selection:
    """Returns the selection of the client's alerts. Without `ids`, the user's alert subscriptions apply."""
    if not isinstance(ids, list):
        if not caller_identity(info):
            message = "Give `locationIds`, or sign in to use the locations that you have subscribed to."
            raise unauthenticated(message)
        alert_filter = AlertFilter(frozenset(), frozenset(kinds), min_severity)
        return Selection(alert_filter, require_user(info).key, uses_subscriptions=True)
    if len(ids) > max_locations:
        raise BadInputError(f"`locationIds` has {len(ids):,} ids; give at most {max_locations:,}")
    checked_ids = [checked_text("locationIds", id, MAX_ID_LENGTH) for id in ids]
    # The look-ups are charged to the request's CPU budget.
    work.spend(KEY_WORK * len(checked_ids))
    locations = await info.context.database.read(require_locations, checked_ids)
    alert_filter = AlertFilter(
        frozenset(location.id for location in locations), frozenset(kinds), min_severity
    )
    return Selection(alert_filter, caller_user(info))


def event_kinds(ids: list[strawberry.ID] | None, kinds: list[AlertKind]) -> set[AlertKind]:
    """Returns the kinds of event to send for the arguments `locationIds` and `kinds`."""
    # The default `kinds` must not hide a kind, such as LOW_BATTERY, that the user subscribed to. RULE is sent
    # only on request, because older clients do not know it.
    if not isinstance(ids, list) and set(kinds) == set(WEATHER_KINDS):
        return set(AlertKind) - {AlertKind.RULE}
    return set(kinds)


async def require_watched(info: Info, ids: Iterable[str]) -> None:
    """Has alerts raised for the locations, or raises an error if the caller's limit prevents that.

    Alerts that are merely pending are no error, because their events will follow.
    """
    loaders = info.context
    if Gap.REFUSED in await asyncio.gather(*map(loaders.watch, filter(loaders.needs_watching, ids))):
        raise Gap.REFUSED.error()


def cursor_position(cursor: str, head: int) -> int:
    """Returns the event position in a cursor. `head` is the position of the newest event."""
    # A position grows with the time, and `clock_position` is the position for the current time. A cursor
    # ahead of both that and the head must come from another installation, and would silently skip events. A
    # cursor from before a database restore is ahead of only the head, and is accepted.
    if not re.fullmatch(r"[0-9]{1,18}", cursor) or int(cursor) > max(head, clock_position()):
        raise BadInputError(
            "`after` is not a cursor from this server; give an event's `cursor` or an `endCursor`"
        )
    return int(cursor)


@contextmanager
def reporting_expired_cursor() -> Iterator[None]:
    try:
        yield
    except CursorExpiredError:
        raise cursor_expired(
            "Some events after that cursor have been deleted. Get a new cursor from `alertEvents` "
            "without `after`, and then read `Location.alerts` for the active alerts."
        ) from None
