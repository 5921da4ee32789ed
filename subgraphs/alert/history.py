"""`Query.alertHistory`, with its type and cursors."""

import re
from typing import Annotated

import strawberry

from core import work
from core.errors import BadInputError
from core.weather.alerts import AlertKind, Severity
from stores.alerts import history
from stores.alerts.history import Position
from subgraphs.alert.arguments import checked_selection
from subgraphs.alert.loaders import alert_work
from subgraphs.alert.types import Alert, Info
from subgraphs.shared.arguments import checked_range
from subgraphs.shared.nodes import PageInfo, page_info
from subgraphs.shared.schema import DateTime, sliced_by

MAX_LOCATIONS = 100
MAX_PAGE = 200

_CURSOR = re.compile(r"(-?[0-9]{1,18})_([\w-]{1,100})", re.ASCII)


@strawberry.type
class AlertConnection:
    nodes: list[Alert]
    page_info: PageInfo


@strawberry.type
class HistoryQueries:
    @strawberry.field(
        description="Lists alerts, ended ones too, the one that starts last first. Without `locationIds`, it "
        "lists those of the caller's subscriptions, rules and areas. Without `kinds`, it lists every kind. "
        "`from` and `to` select the alerts whose period overlaps theirs. `first` is at most 200.",
        directives=[sliced_by("first", "nodes")],
    )
    async def alert_history(
        self,
        info: Info,
        location_ids: list[strawberry.ID] | None = strawberry.UNSET,
        kinds: list[AlertKind] | None = strawberry.UNSET,
        start: Annotated[DateTime | None, strawberry.argument(name="from")] = strawberry.UNSET,
        end: Annotated[DateTime | None, strawberry.argument(name="to")] = strawberry.UNSET,
        first: int = 50,
        after: str | None = strawberry.UNSET,
    ) -> AlertConnection | None:
        checked_range("first", first, 1, MAX_PAGE)
        start, end = (time if isinstance(time, int) else None for time in (start, end))
        if start is not None and end is not None and end <= start:
            raise BadInputError("`to` must be later than `from`")
        after = after if isinstance(after, str) else None
        position = None if after is None else _position(after)
        wanted = kinds if isinstance(kinds, list) else list(AlertKind)
        selection = await checked_selection(info, location_ids, wanted, Severity.MINOR, MAX_LOCATIONS)
        found = await info.context.database.read(history.page, selection, start, end, position, first + 1)
        work.spend(sum(map(alert_work, found)))
        shown = found[:first]
        cursors = [f"{alert.starts_at}_{alert.id}" for alert in shown]
        return AlertConnection(
            nodes=[Alert.from_record(alert) for alert in shown],
            page_info=page_info(cursors, len(found) > first, after),
        )


def _position(cursor: str) -> Position:
    if not (match := _CURSOR.fullmatch(cursor)):
        raise BadInputError("`after` is not a cursor of `alertHistory`; give a page's `endCursor`")
    return Position(int(match[1]), match[2])
