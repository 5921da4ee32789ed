"""The reading store, which holds the only stored copy of every reading.

The pipeline worker deduplicates new readings in `streams`, and appends them to `recent`. The history worker
later seals them, which means moving them into compressed `chunks`. `series` reads from both.
"""
