"""Weather stations: the registry, registration, keys, measurement names, and the uptime that silence alerts
depend on.
"""
