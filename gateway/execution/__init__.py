"""Executes a query plan: sends its fetches, merges their results, and builds the client's response."""
