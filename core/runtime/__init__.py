"""Support for a running process: background tasks, circuit breakers, open-file limits and package data."""
