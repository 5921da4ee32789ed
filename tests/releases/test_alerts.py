"""Tests that the alerts and waiting deliveries of data format 5 keep working in format 6."""

import msgspec
from sqlalchemy import column, table

from core.database import migrate
from core.weather.alerts import AlertFilter, AlertKind, Severity
from stores.alerts import cursors, history
from stores.alerts.selection import Selection
from stores.deliveries import queue
from tests.releases.test_posts import connected
from tests.subgraphs.alert.conftest import change

# The migration reads 2,000 alerts at a time.
ALERTS = [
    msgspec.structs.replace(change(f"a{number}", "ENDED").alert, starts_at=number, ends_at=number + 1)
    for number in range(2001)
]


def insert(connection, name, columns, values):
    names = columns.split()
    statement = table(name, *map(column, names)).insert()
    connection.execute(statement, [dict(zip(names, row, strict=True)) for row in values])


def write_format_5(connection):
    stored = [(alert.id, "bay", True, 3, msgspec.json.encode(alert)) for alert in ALERTS]
    insert(connection, "alerts", "id location ended reach body", stored)
    insert(connection, "alert_counter", "id head", [(1, 9)])
    hooks = [(id, "ann", "https://example.org/", b"s", 0, 0, 0, 1) for id in ("ahead", "behind")]
    insert(connection, "endpoints", "id user url secret added_at since_position failures due_at", hooks)
    waiting = [("behind", 8, b"eight", None), ("behind", 9, b"nine", "f9"), ("ahead", 9, b"nine", "f9")]
    insert(connection, "deliveries", "endpoint position body fingerprint", waiting)


async def test_old_alerts_are_in_the_history_and_waiting_deliveries_are_sent(settings):
    selection = Selection(AlertFilter(frozenset(["bay"]), frozenset([AlertKind.HIGH_WIND]), Severity.MINOR))
    async with connected(settings.model_copy(update={"kafka": None})) as connections:
        read, write = connections.database.read, connections.database.write
        await write(migrate.upgrade, "0005")
        await write(write_format_5)

        await write(migrate.upgrade)

        assert await read(history.page, selection, None, None, None, 3000) == ALERTS[::-1]
        assert await read(history.page, selection, 11, 12, None, 10) == [ALERTS[11], ALERTS[10]]
        assert await read(cursors.visible_head, None) == 9
        sent = []
        while claimed := await write(queue.claim, "holder", {False: 5}, 2, 3):
            sent += sorted((one.endpoint.id, one.body, one.fingerprint) for one in claimed)
            await write(queue.record_outcomes, "holder", [queue.Outcome(one) for one in claimed], 2)
        assert sent == [("ahead", b"nine", "f9"), ("behind", b"eight", None), ("behind", b"nine", "f9")]
