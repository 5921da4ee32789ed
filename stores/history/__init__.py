"""Weather history: hourly, daily and monthly summaries, keyed by location, source and time.

A source is a station or a provider.
"""
