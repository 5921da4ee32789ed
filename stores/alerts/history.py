"""Lists past and active alerts, the one that starts last first."""

from typing import NamedTuple

from sqlalchemy import Connection, false, or_, select, tuple_

from core.clock import Millis
from core.weather.alerts import Alert
from stores.alerts.latest import alerts, decode_alert
from stores.alerts.selection import Selection, matching, public_filters


class Position(NamedTuple):
    """An alert's place in the order."""

    starts_at: Millis
    id: str


def page(
    connection: Connection,
    selection: Selection,
    start: Millis | None,
    end: Millis | None,
    after: Position | None,
    limit: int,
) -> list[Alert]:
    """Returns the selected alerts whose period overlaps the time from `start` to before `end`."""
    column = alerts.c
    selected = [matching(alerts, alert_filter) for alert_filter, _ in public_filters(connection, selection)]
    if private_filter := selection.private_filter:
        private = matching(alerts, private_filter)
        if not selection.uses_subscriptions:
            private &= column.place.in_(list(selection.alert_filter.locations))
        selected.append(private)
    conditions = [or_(false(), *selected)]
    if start is not None:
        conditions.append(column.ends_at.is_(None) | (column.ends_at >= start))
    if end is not None:
        conditions.append(column.starts_at < end)
    if after:
        conditions.append(tuple_(column.starts_at, column.id) < after)
    newest_first = select(column.body).where(*conditions).order_by(column.starts_at.desc(), column.id.desc())
    return [decode_alert(body) for body in connection.scalars(newest_first.limit(limit))]
