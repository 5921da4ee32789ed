"""Decides which public and private alerts a client gets."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, and_

from core.weather.alerts import AlertEvent, AlertFilter, AlertKind, Severity, user_audience
from stores.alerts import subscriptions


class Selection(NamedTuple):
    alert_filter: AlertFilter
    """The locations, kinds and minimum severity that the client asked for."""
    user: str | None = None
    """The signed-in user, whose private alerts are selected too."""
    uses_subscriptions: bool = False
    """If true, the user's subscriptions choose the locations. The filter then narrows kinds and severity."""

    @property
    def private_filter(self) -> AlertFilter | None:
        """Selects the user's private alerts by their audience. `accepts` also checks their location."""
        _, kinds, min_severity = self.alert_filter
        # An area's alerts have no location, so a client that lists locations gets only those of rules.
        kinds = kinds if self.uses_subscriptions else kinds & {AlertKind.RULE}
        if self.user is None or not kinds:
            return None
        return AlertFilter(frozenset([user_audience(self.user)]), kinds, min_severity)

    def accepts(self, event: AlertEvent) -> bool:
        """Checks an event that was found by its audience against the client's own filter."""
        is_at_location = self.uses_subscriptions or event.alert.location in self.alert_filter.locations
        return is_at_location and self.alert_filter.matches_kind_and_severity(event)


def public_filters(connection: Connection, selection: Selection) -> list[tuple[AlertFilter, int]]:
    """Returns the filters for the selected public alerts, each with the position after which it applies."""
    alert_filter = selection.alert_filter
    if selection.user is None or not selection.uses_subscriptions:
        return [(alert_filter, 0)]
    grouped: defaultdict[tuple[frozenset[AlertKind], Severity, int], set[str]] = defaultdict(set)
    for subscription in subscriptions.of_users(connection, [selection.user]):
        severity = max(subscription.min_severity, alert_filter.min_severity, key=lambda minimum: minimum.rank)
        kinds = subscription.kinds & alert_filter.kinds
        grouped[kinds, severity, subscription.since_position].add(subscription.location)
    return [
        (AlertFilter(frozenset(ids), kinds, minimum), since)
        for (kinds, minimum, since), ids in grouped.items()
    ]


def matching(table: Table, alert_filter: AlertFilter) -> ColumnElement[bool]:
    """Returns the filter as a condition on a table of alerts or events."""
    return and_(
        table.c.location.in_(list(alert_filter.locations)),
        table.c.kind.in_([kind.value for kind in alert_filter.kinds]),
        table.c.reach >= alert_filter.min_severity.rank,
    )
