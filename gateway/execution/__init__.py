"""Executes a query plan: sends its fetches, merges their results into one result tree, and shapes the
response.
"""
