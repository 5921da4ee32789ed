"""Weather history: summaries of hours, days and months, each keyed by location, source and time."""
