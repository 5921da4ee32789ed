"""The archive of the API requests that the `trending` worker counted, from which its counts can be rebuilt.

Records are first staged in SQL, and then moved to compressed files in a folder for each minute.
"""

from stores.archive.staging import as_counted, stage

__all__ = ["as_counted", "stage"]
