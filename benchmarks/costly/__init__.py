"""Generates valid GraphQL queries that are as expensive as possible, and builds the database to
run them on.
"""
