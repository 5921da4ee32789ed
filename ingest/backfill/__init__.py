"""Implements `barograph backfill`, which loads past weather from Open-Meteo's archive into the event log.

`plan` decides which days to fetch, `archive` requests them within the quota, and `run` stores them.
"""
