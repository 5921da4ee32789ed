"""The one way in which alerts of any kind are written."""

from collections.abc import Sequence

from sqlalchemy import Connection

from core.changes import announce, tag
from core.clock import Millis
from core.log.base import Message
from core.weather.alerts import ALERTS, Change
from stores.alerts import events, latest


def record(connection: Connection, changes: Sequence[Change], now: Millis) -> list[Message]:
    """Returns the messages to stage. Call it last in a write: other writers of alerts wait from here on."""
    if not changes:
        return []
    known = latest.progress(connection, (alert.id for _, alert in changes))
    progressed = []
    for change in changes:
        alert = change.alert
        reach, revision = known.get(alert.id, latest.Progress())
        known[alert.id] = latest.Progress(max(reach, alert.severity.reach), revision + 1)
        progressed.append((change, known[alert.id]))
    latest.put(connection, ((change.alert, progress) for change, progress in progressed))
    head = events.append(connection, progressed, now)
    tags = (one for _, alert in changes for one in (tag("alerts", alert.location), tag("alert", alert.id)))
    return [*ALERTS.messages(changes[0].alert.location, [head]), *announce(tags)]
