"""Tests how the gateway's request counts are batched and sent to the event log."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack, aclosing

import pytest

from barograph.serving.process import Process
from barograph.wiring.traffic import TrafficSender, add_traffic
from core import clock
from core.clock import MINUTE, SECOND
from core.errors import UnavailableError
from core.events.traffic import REQUESTS, TrendKind
from gateway.observability.traffic import TrafficCounter
from tests.support.fixtures import embedded_only


class UnconfirmedLog:
    """Wraps the real log. While `failing` is set, an append succeeds but raises as if it had timed out."""

    def __init__(self, log):
        self.log, self.failing = log, True

    async def append(self, messages):
        await self.log.append(messages, 30)
        if self.failing:
            raise UnavailableError("no answer in time")


async def logged_events(connections):
    async with aclosing(connections.log.consume("reader", REQUESTS)) as batches:
        records = await asyncio.wait_for(anext(batches), 30)
    return [event for record in records for event in REQUESTS.decoder.decode(record.value)]


def sum_counts(events):
    """Sums the counts by kind, minute and name, after removing duplicate events by id."""
    totals = Counter()
    for event in {event.id: event for event in events}.values():
        totals.update({(event.kind, event.time, name): count for name, count in event.counts.items()})
    return totals


@embedded_only
async def test_during_an_outage_counts_keep_their_ids_and_minutes_and_their_number_is_bounded(connections):
    traffic, log = TrafficCounter({}, 200), UnconfirmedLog(connections.log)
    sender = TrafficSender(traffic, log, MINUTE - SECOND, max_waiting=2)
    traffic.counts["Home", "bay"] += 1_000
    sender.collect(MINUTE)
    with pytest.raises(UnavailableError):
        await sender.send()

    for name in ("Home", "Made1", "Made2", "Made3"):
        traffic.counts[name, "bay"] += 1
    sender.collect(MINUTE + SECOND)
    log.failing = False
    await sender.send()

    events = await logged_events(connections)
    assert len(events) == 6
    assert sum_counts(events) == {
        (TrendKind.OPERATION, 0, "Home"): 1_000,
        (TrendKind.LOCATION, 0, "bay"): 1_000,
        (TrendKind.OPERATION, MINUTE, "Home"): 1,
        (TrendKind.OPERATION, MINUTE, "Made1"): 1,
        (TrendKind.LOCATION, MINUTE, "bay"): 4,
    }


@embedded_only
async def test_the_last_counts_are_sent_at_shutdown(connections):
    async with AsyncExitStack() as resources:
        add_traffic(Process(resources), connections.log).counts["Home",] += 3
    (event,) = await logged_events(connections)
    assert event.counts == {"Home": 3}
    assert event.time <= clock.now()


async def test_the_busiest_and_longest_waiting_locations_are_sent_first_and_none_is_lost():
    sent = []

    class Log:
        async def append(self, messages):
            sent.append(
                sum_counts(event for message in messages for event in REQUESTS.decoder.decode(message.value))
            )

    traffic = TrafficCounter({}, 200)
    sender = TrafficSender(traffic, Log(), 0)
    for n in range(1_000):
        traffic.counts["Home", str(n)] += 1 + n
    for second in range(1, 4):
        sender.collect(second * SECOND)
        await sender.send(everything=False)

    first = {int(name) for kind, _, name in sent[0] if kind is TrendKind.LOCATION}
    assert first == {*range(300), *range(900, 1_000)}
    location_counts = {(TrendKind.LOCATION, 0, str(n)): 1 + n for n in range(1_000)}
    assert sum(sent, Counter()) == location_counts | {(TrendKind.OPERATION, 0, "Home"): 500_500}
