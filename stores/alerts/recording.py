"""The one way in which alerts of any kind are written."""

from collections.abc import Sequence

from sqlalchemy import Connection

from core.changes import announce, tag
from core.clock import Millis
from core.log.base import Message
from core.weather.alerts import ALERTS, Change
from stores.alerts import events, latest


def record(connection: Connection, changes: Sequence[Change], now: Millis) -> list[Message]:
    """Stores alert changes and their events. Alerts of every kind are written through this function.

    Returns the messages that the caller must stage in the event log. Call it last in a transaction, because
    it locks the position counter, which blocks all other writers of alerts until the commit.
    """
    if not changes:
        return []
    progress_by_id = latest.progress(connection, (alert.id for _, alert in changes))
    with_progress = []
    for change in changes:
        alert = change.alert
        reach, revision = progress_by_id.get(alert.id, latest.Progress())
        progress_by_id[alert.id] = latest.Progress(max(reach, alert.severity.reach), revision + 1)
        with_progress.append((change, progress_by_id[alert.id]))
    latest.put(connection, ((change.alert, progress) for change, progress in with_progress))
    last_position = events.append(connection, with_progress, now)
    tags = (name for _, alert in changes for name in (tag("alerts", alert.location), tag("alert", alert.id)))
    return [*ALERTS.messages(changes[0].alert.location, [last_position]), *announce(tags)]
