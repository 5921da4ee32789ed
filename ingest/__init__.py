"""Brings weather data into the event log.

`endpoints` receives readings from stations, `crawlers` polls weather providers, and `importer` loads files.
All three use `parsers` to decode external formats.
"""
