"""Determines which query text a GraphQL request runs.

Most clients send the text, or the hash of an automatic persisted query. A partner (another service that calls
the API) may run only the operations in the manifest that is registered for it.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from cachetools import LRUCache

from core.http.graphql import GraphQLRequest
from core.security.identity import Identity
from core.settings import Settings
from gateway.errors import ErrorCode, RequestError

FIRST_READ_TIMEOUT_SECONDS = 2.0

_BYTES_PER_ENTRY = 400
"""The memory that an entry needs besides its text: the hash, and its slots in the cache's tables."""


def bare_id(id: str) -> str:
    return id.removeprefix("sha256:")


def persisted_query_id(request: GraphQLRequest) -> str | None:
    """Returns the id of the persisted query that the request refers to, if any.

    The id may be in `documentId`, in `doc_id` or in Apollo's `persistedQuery` extension.
    """
    extension = request.extensions.get("persistedQuery") if request.extensions else None
    if extension is None and not request.document_id and not request.doc_id:
        return None
    candidates = (
        request.document_id,
        request.doc_id,
        None if extension is None else _hash_from_extension(extension),
    )
    first, *others = {bare_id(id) for id in candidates if id}
    if others:
        raise RequestError.with_code(
            ErrorCode.BAD_USER_INPUT, "The request names several persisted queries. Name one."
        )
    return first


def _hash_from_extension(extension: object) -> str:
    match extension:
        case {"sha256Hash": str(digest), **rest} if digest and rest.get("version", 1) == 1:
            return digest
    raise RequestError.with_code(
        ErrorCode.BAD_USER_INPUT, 'Send extensions.persistedQuery as {"version": 1, "sha256Hash": "HASH"}.'
    )


class AutomaticQueries:
    """Apollo's automatic persisted queries: a client sends a hash, and the text only after a miss."""

    def __init__(self, cache_bytes: int, max_query_length: int) -> None:
        self._texts: LRUCache[str, str] = LRUCache(cache_bytes, _entry_size)
        self._max_query_length = max_query_length

    def get_text(self, digest: str) -> str:
        try:
            return self._texts[digest.lower()]
        except KeyError:
            # Clients look for this exact message.
            raise RequestError.with_code(
                ErrorCode.PERSISTED_QUERY_NOT_FOUND, "PersistedQueryNotFound"
            ) from None

    def store(self, digest: str, text: str) -> None:
        """Checks the hash and caches the text.

        A text that is too long is not cached; the engine rejects it later.
        """
        actual = sha256(text.encode()).hexdigest()
        if actual != digest.lower():
            raise RequestError.with_code(
                ErrorCode.BAD_USER_INPUT,
                f"The hash does not match the query, whose SHA-256 is {actual}. Hash the text as sent.",
            )
        if len(text) <= self._max_query_length and _entry_size(text) <= self._texts.maxsize:
            self._texts[actual] = text


def _entry_size(text: str) -> int:
    return sys.getsizeof(text) + _BYTES_PER_ENTRY


@dataclass(frozen=True, slots=True)
class _Manifest:
    """One partner's registered query texts, both by id and as a set."""

    revision: int
    by_id: Mapping[str, str]
    texts: frozenset[str]


_EMPTY_MANIFEST = _Manifest(0, {}, frozenset())


class RegisteredOperations:
    """Holds every partner's registered operations in memory.

    Requests therefore never wait for the database, and keep working while it is down.
    """

    def __init__(
        self,
        revisions: Callable[[], Awaitable[Mapping[str, int]]],
        read_operations: Callable[[str], Awaitable[Mapping[str, str]]],
    ) -> None:
        """`revisions` returns a number for each partner, which changes whenever the partner's operations do.

        `read_operations` returns one partner's query texts by id.
        """
        self._read_revisions = revisions
        self._read_operations = read_operations
        self._manifests: dict[str, _Manifest] = {}
        self._loaded = asyncio.Event()

    async def refresh(self) -> None:
        revisions = await self._read_revisions()
        for partner in self._manifests.keys() - revisions.keys():
            del self._manifests[partner]
        for partner, revision in revisions.items():
            if self._manifests.get(partner, _EMPTY_MANIFEST).revision != revision:
                by_id = await self._read_operations(partner)
                self._manifests[partner] = _Manifest(revision, by_id, frozenset(by_id.values()))
        self._loaded.set()

    async def find(self, partner: str, id: str | None, text: str | None) -> str | None:
        """Returns the partner's operation with this id or this exact text. If both are given, both must
        match.
        """
        if not self._loaded.is_set():
            await self._wait_for_first_read()
        manifest = self._manifests.get(partner, _EMPTY_MANIFEST)
        if id is None:
            return text if text in manifest.texts else None
        registered_text = manifest.by_id.get(id)
        return registered_text if not text or text == registered_text else None

    async def _wait_for_first_read(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._loaded.wait(), FIRST_READ_TIMEOUT_SECONDS)
            return
        raise RequestError.with_code(
            ErrorCode.SUBGRAPH_UNAVAILABLE, "Partners' operations could not be read yet. Try again shortly."
        )


class DocumentResolver:
    """Resolves a request to its query text.

    Every transport uses this, so a partner cannot bypass its manifest.
    """

    def __init__(self, settings: Settings, registered: RegisteredOperations | None = None) -> None:
        self._automatic = AutomaticQueries(settings.persisted_cache_bytes, settings.max_query_length)
        self._registered = registered

    async def query_text(self, request: GraphQLRequest, identity: Identity | None) -> str:
        id, text = persisted_query_id(request), request.query
        if identity and identity.is_partner:
            # A partner's `identity.key` is its name.
            return await self._registered_text(identity.key, id, text)
        if id is None:
            if text is None:
                raise RequestError.with_code(
                    ErrorCode.BAD_USER_INPUT, "Send a query, or name a persisted one."
                )
            return text
        if not text:
            return self._automatic.get_text(id)
        self._automatic.store(id, text)
        return text

    async def _registered_text(self, partner: str, id: str | None, text: str | None) -> str:
        if self._registered and (registered_text := await self._registered.find(partner, id, text)):
            return registered_text
        raise RequestError.with_code(
            ErrorCode.PERSISTED_QUERY_REQUIRED,
            "A partner can run only the operations in its manifest. "
            "Send the id of one of them, or have this operation registered.",
        )
