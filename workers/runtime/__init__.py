"""Runs the workers' tasks: batching, offset commits, checkpoints, retries, recovery and poison messages."""
