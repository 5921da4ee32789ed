"""The event log: the `EventLog` interface in `base.py`, implemented on Kafka and on a SQL table."""
