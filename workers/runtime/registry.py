"""Lists the tasks (consumers and periodic jobs) of all workers, whichever process runs them."""

from importlib import import_module

from core.connections import Connections
from workers import WORKERS
from workers.runtime.task_types import Consumer, PeriodicJob, WorkerTask


def all_tasks(connections: Connections) -> list[WorkerTask]:
    """The tasks that the current settings enable, whether or not they have ever run."""
    return [task for module in WORKERS.values() for task in import_module(module).tasks(connections)]


def all_consumers(connections: Connections) -> list[Consumer]:
    return [task for task in all_tasks(connections) if not isinstance(task, PeriodicJob)]
