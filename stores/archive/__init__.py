"""The archive of the API requests that the `trending` worker counted, from which its counts can be rebuilt.

The worker counts only a limited number of distinct operation names, locations and hashtags (of posts).
`as_counted` filters the records of requests down to those that it counted, and `stage` writes the result to
SQL. From there the records are moved to compressed files, in a folder for each minute.
"""

from stores.archive.staging import as_counted, stage

__all__ = ["as_counted", "stage"]
