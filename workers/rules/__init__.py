"""The tasks of the `alerts` worker that evaluate users' rules.

`readings` runs inside the worker's consumer of readings, and `reviews` handles forecasts, changes of source
and the passing of time.
"""
