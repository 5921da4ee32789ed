"""Lists the tasks (consumers and periodic jobs) of all workers, whichever process runs them."""

from importlib import import_module

from barograph.roles import WORKERS
from core.connections import Connections
from workers.kinds import Consumer, Part, PeriodicJob


def every_part(connections: Connections) -> list[Part]:
    """The tasks that the current settings enable, whether or not they have ever run."""
    return [task for module in WORKERS.values() for task in import_module(module).parts(connections)]


def every_consumer(connections: Connections) -> list[Consumer]:
    return [task for task in every_part(connections) if not isinstance(task, PeriodicJob)]
