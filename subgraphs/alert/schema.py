"""The alert subgraph's root fields.

Each change of an alert is stored as an event with an increasing position, which clients see as a cursor.
`head` is the position of the newest event, and a `selection` is the client's filter on events.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

import strawberry

from core import clock, work
from core.runtime.tasks import retry_until_available
from core.weather.alerts import AlertKind, Severity
from stores.alerts import cursors, events
from subgraphs.alert.arguments import (
    MAX_PAGE,
    checked_selection,
    cursor_position,
    event_kinds,
    reporting_expired_cursor,
    require_watched,
)
from subgraphs.alert.history import HistoryQueries
from subgraphs.alert.loaders import alert_work
from subgraphs.alert.notifications import EndpointQueries, NotificationMutations
from subgraphs.alert.rules import RuleMutations, RuleQueries
from subgraphs.alert.types import Alert, AlertEvent, AlertEventConnection, Info
from subgraphs.alert.warning_areas import WarningAreaConnection, read_areas
from subgraphs.alert.watched_areas import AreaMutations, AreaQueries
from subgraphs.shared.alerts import WEATHER_KINDS
from subgraphs.shared.arguments import checked_range
from subgraphs.shared.nodes import PageInfo
from subgraphs.shared.schema import sliced_by, subgraph_schema


@strawberry.type
class Query(HistoryQueries, EndpointQueries, RuleQueries, AreaQueries):
    @strawberry.field
    async def alert(self, info: Info, id: strawberry.ID) -> Alert | None:
        return await Alert.resolve_reference(info, id)

    @strawberry.field(
        description="Polls for the same events that the `alerts` subscription sends. "
        "`pageInfo.endCursor` is always set: pass it as `after` in the next poll. "
        "Without `after`, the page is empty and its `endCursor` is the current position.",
        directives=[sliced_by("first", "nodes")],
    )
    async def alert_events(
        self,
        info: Info,
        location_ids: list[strawberry.ID] | None = strawberry.UNSET,
        min_severity: Severity = Severity.MINOR,
        kinds: list[AlertKind] = WEATHER_KINDS,
        after: str | None = strawberry.UNSET,
        first: int = 100,
    ) -> AlertEventConnection | None:
        selection = await checked_selection(
            info, location_ids, event_kinds(location_ids, kinds), min_severity
        )
        checked_range("first", first, 1, MAX_PAGE)
        database = info.context.database
        await require_watched(info, selection.alert_filter.locations)
        head = await database.read(cursors.visible_head, selection.user)
        if isinstance(after, str):
            with reporting_expired_cursor():
                page = await database.read(cursors.page, cursor_position(after, head), first, selection)
        else:
            page = events.Page([], head, has_more=False)
        # The events are charged to the request's CPU budget.
        work.spend(sum(alert_work(event.alert) for event in page.events))
        nodes = [AlertEvent.from_record(event) for event in page.events]
        page_info = PageInfo(
            has_next_page=page.has_more,
            has_previous_page=isinstance(after, str),
            start_cursor=nodes[0].cursor if nodes else None,
            end_cursor=str(page.end),
        )
        return AlertEventConnection(nodes=nodes, page_info=page_info)

    @strawberry.field(
        description="Lists the areas of the official warnings that have not ended, for a map. A warning that "
        "names only zones has no area. `first` is at most 1,000. A page may be shorter even if more follow. "
        "It may be 5 seconds old.",
        directives=[sliced_by("first", "nodes")],
    )
    async def warning_areas(
        self, info: Info, first: int = 100, after: str | None = strawberry.UNSET
    ) -> WarningAreaConnection | None:
        return await read_areas(info.context, first, after or None)


@strawberry.type
class Mutation(NotificationMutations, RuleMutations, AreaMutations):
    pass


@strawberry.type
class Subscription:
    @strawberry.subscription(
        description="Streams alert events. Without `locationIds`, it uses the locations that the caller has "
        "subscribed to, and the areas that they watch. Their rules' alerts are sent if `kinds` has RULE.\n"
        "With `after`, it first sends each event since that cursor exactly once, and then live events.\n"
        "Once an alert has matched, all its later events are sent too, even if its severity drops."
    )
    async def alerts(
        self,
        info: Info,
        location_ids: list[strawberry.ID] | None = strawberry.UNSET,
        min_severity: Severity = Severity.MINOR,
        kinds: list[AlertKind] = WEATHER_KINDS,
        after: str | None = strawberry.UNSET,
    ) -> AsyncGenerator[AlertEvent, None]:
        read, now = info.context.database.read, clock.now()
        check = partial(checked_selection, info, location_ids, event_kinds(location_ids, kinds), min_severity)
        if isinstance(after, str):
            selection, head = await check(), await read(events.head)
            start = cursor_position(after, await read(cursors.visible_head, selection.user))
        else:
            # The client expects every event from the time it subscribed, so the stream starts at `now` even
            # if the database is slow or down at first.
            # "a subscriber" names the waiting task in the log.
            selection = await retry_until_available("a subscriber", check)
            start = head = await retry_until_available("a subscriber", partial(read, events.head_at, now))
        ids = selection.alert_filter.locations
        await retry_until_available("a subscriber", partial(require_watched, info, ids))
        with reporting_expired_cursor():
            async with (
                info.context.demand.subscription(info.context.caller, ids),
                aclosing(info.context.feed.subscribe(selection, start, head)) as live_events,
            ):
                async for event in live_events:
                    yield AlertEvent.from_record(event)


schema = subgraph_schema(Query, Mutation, Subscription)
