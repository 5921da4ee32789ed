"""Changes rules while the workers consume readings, on a database that has concurrent writers."""

import asyncio
import random
from collections import Counter, defaultdict
from functools import partial

from core import clock
from core.clock import SECOND
from core.weather.alerts import Severity
from core.weather.events import Measurements, new_reading
from core.weather.rules.criteria import checked_criterion
from core.weather.rules.records import Rule
from stores import alerts as alert_store
from stores.alerts import events, rules
from stores.alerts.rule_reviews import Review
from stores.users import accounts
from tests.support.fixtures import cluster_only, eventually, running
from tests.workers.alerts.helpers import consumers, feed, send
from tests.workers.rules.helpers import add_places
from workers import current
from workers.rules import reviews


async def review_repeatedly(connections):
    ids = [f"{user}{number}" for user in ("ann", "bob", "gone") for number in range(12)]
    for _ in range(15):
        await connections.database.write(reviews.review_rules, connections, ids, clock.now(), False)
        await asyncio.sleep(0.1)


@cluster_only
async def test_each_alert_is_raised_and_ended_once_while_rules_come_and_go(connections):
    database, start, rng = connections.database, clock.now() - 600 * SECOND, random.Random(0)
    await database.write(add_places)

    def readings(second, temperature):
        values = Measurements(temperature)
        return [
            new_reading(id, id, start + second * SECOND, values, clock.now()) for id in ("orchard", "hill")
        ]

    def change(connection, rule, is_start):
        rules.lock(connection)
        involved = [rule] if is_start else rules.by_ids(connection, [rule.id]).values()
        review = Review(connection, connections.settings, clock.now(), involved)
        review.start(rule) if is_start else review.stop(review.stored[rule.id])
        connections.log.stage(connection, review.save())

    async def edit(user, location, station):
        criterion = checked_criterion("temperature", below=0)
        for number in range(12):
            rule = Rule(
                f"{user}{number}", user, "", Severity.MINOR, criterion, location, station, "", "UTC", 0
            )
            await database.write(partial(change, rule=rule, is_start=True))
            await asyncio.sleep(rng.uniform(0, 0.1))
            if number % 3:
                await database.write(partial(change, rule=rule, is_start=False))
        if user == "gone":
            await database.write(accounts.delete, connections.log, user)

    async def report():
        for second in range(60):
            await send(connections, *readings(second, rng.choice([-5, 5])))
            await asyncio.sleep(0.03)

    async def has_one_alert_for_each_rule():
        for user, count in (("ann", 4), ("bob", 4), ("gone", 0)):
            active = await database.read(alert_store.active_of_user, user)
            owned = await database.read(rules.of_user, user)
            assert sorted(alert.owner.origin_id for alert in active) == sorted(
                f"rule:{rule.id}" for rule in owned
            )
            assert len(owned) == count
        return True

    async with running(connections, *consumers(connections), current):
        await feed(connections, *readings(-1, 5))
        editors = [edit("ann", "orchard", "orchard"), edit("bob", "town", None), edit("gone", "town", None)]
        await asyncio.gather(report(), review_repeatedly(connections), *editors)
        await feed(connections, *readings(100, -5))
        await eventually(has_one_alert_for_each_rule)

    changes = defaultdict(list)
    for event in (await database.read(events.page, 0, 10_000)).events:
        changes[event.alert.id].append(event.change)
    histories = Counter(map(tuple, changes.values()))
    assert set(histories) <= {("RAISED",), ("RAISED", "ENDED")}
    assert histories["RAISED",] == 8
    [followed] = (
        await database.read(rules.series_by_source, [("orchard", "orchard"), ("hill", "hill")])
    ).values()
    assert [series.rule_count for series in followed.series] == [8]
