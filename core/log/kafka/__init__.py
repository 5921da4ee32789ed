"""The event log on Kafka. `log.py` implements `EventLog` with the other modules."""
