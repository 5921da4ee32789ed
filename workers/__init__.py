"""The background workers, one module or package for each: consumers of the event log, and periodic jobs.

Each worker has a `tasks(connections)` function that returns its consumers and jobs. `runtime/` runs them, and
`maintenance/` holds the view rebuilds and the format upgrade that an operator starts.
"""
