"""Keeps a process running: background tasks, circuit breakers and file descriptor limits."""
