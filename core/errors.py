"""Errors that a user or an administrator can act on. Their messages are shown without a traceback."""


class BarographError(Exception):
    """The base class. A message states what was wrong, where, and how to fix it."""


class BadInputError(BarographError):
    """The input is invalid, and the caller must change it."""


class UnavailableError(BarographError):
    """A server that Barograph depends on is down, or cannot do the work through no fault of the caller.

    Retrying is harmless, but some causes last until an administrator fixes them.
    """


class ReadOnlyError(UnavailableError):
    """The database serves queries, but is in read-only mode and rejects every write."""


class DiskFullError(UnavailableError):
    """A write failed because the database's disk is full."""


class QueryTimeoutError(UnavailableError):
    """The database did not respond in time. Either the statement is slow or the server has hung."""


class SqlError(UnavailableError):
    """The database is up, but cannot run a statement, for example because a column is missing.

    The caller's data is not the cause, and retrying does not help: an administrator has to fix the database.
    """
