"""The archive of the request records that the `trending` worker counted, from which counts can be rebuilt.

Records are first staged in SQL, and then moved to compressed files in a folder for each minute.
"""

from stores.archive.staging import as_counted, stage

__all__ = ["as_counted", "stage"]
