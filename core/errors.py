"""Failures that a person can act on. Their messages are shown as they are, with no traceback."""


class BarographError(Exception):
    """Says what was wrong, where, and what to do."""


class BadInputError(BarographError):
    """The caller must change what it sends."""


class UnavailableError(BarographError):
    """A server that we depend on is down or silent. Trying again later is safe."""


class ReadOnlyError(UnavailableError):
    """The database answers queries, but is set to refuse every write."""


class DiskFullError(UnavailableError):
    """The database has no room for a write."""


class QueryTimeoutError(UnavailableError):
    """The database gave no answer in time. Either the statement is slow or the server is frozen."""


class SqlError(UnavailableError):
    """The database is up, but cannot run a statement, as when a column is missing.

    The caller's data is not to blame, but waiting does not help either: an operator has to act.
    """
