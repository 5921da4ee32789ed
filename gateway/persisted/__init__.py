"""Persisted queries, which a client refers to by id instead of sending their text.

Apps use automatic persisted queries. Partners (other services that call the API) may run only the operations
that are registered for them.
"""

from gateway.persisted.documents import DocumentResolver

__all__ = ["DocumentResolver"]
