"""Stores users' profiles and saved locations, and deletes accounts."""
