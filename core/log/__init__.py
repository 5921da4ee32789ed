"""The event log, which `base.py` defines and which is implemented both on Kafka and on a SQL table."""
