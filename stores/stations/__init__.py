"""Stores the registered weather stations, their secret keys and the names of their measurements.

It also records Barograph's own uptime, so that a station is not reported as silent because Barograph was
down.
"""
