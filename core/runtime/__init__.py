"""Support for a running process: background tasks, circuit breakers, file limits and packaged data."""
