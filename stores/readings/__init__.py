"""The reading store, which holds the one copy of every reading.

The pipeline appends new readings to `recent`. The history worker moves them into `chunks`, and `series`
reads both.
"""
