"""Stores where users' alerts are sent (`endpoints`) and what is waiting to be sent (`queue`).

`fanout` adds each new alert event to its recipients' queues.
"""
