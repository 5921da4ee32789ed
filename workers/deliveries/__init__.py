"""Sends alert events to their subscribers' webhooks and devices."""

from core import clock
from core.connections import Connections
from workers.deliveries.deliverer import NAME, Deliverer
from workers.kinds import Part, PeriodicJob


def parts(connections: Connections) -> list[Part]:
    # One run lasts as long as its process.
    return [PeriodicJob(NAME, clock.SECOND, lambda _: Deliverer(connections).run())]
