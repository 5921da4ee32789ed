"""The reading store, which holds the only stored copy of every reading.

The pipeline worker passes new readings to the `streams` module, which drops duplicates and stores the rest as
recent readings (module `recent`). The history worker later seals them, which means moving them into
compressed chunks (module `chunks`). The `series` module reads both the recent readings and the chunks.
"""
