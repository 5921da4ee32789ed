"""Deletes a user's private alerts, which their rules and areas raised."""

from sqlalchemy import Connection

from core.database import rows
from core.weather.alerts import user_audience
from stores.alerts import cursors, events, latest


def forget_user(connection: Connection, user: str) -> None:
    for table in (latest.alerts, events.events, cursors.trimmed):
        rows.remove(connection, table, [(user_audience(user),)], by=("location",))
