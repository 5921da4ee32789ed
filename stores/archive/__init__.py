"""The archive of the API requests that the `trending` worker counted, from which its counts can be rebuilt.

`as_counted` removes from the events whatever the worker did not count, and `stage` writes the rest to SQL.
From there they are moved to compressed files, in a folder for each minute.
"""

from stores.archive.staging import as_counted, stage

__all__ = ["as_counted", "stage"]
