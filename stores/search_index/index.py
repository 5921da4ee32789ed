"""Searches and maintains the Elasticsearch index of locations.

Writers use one alias and readers another. An index gets the read alias only once it is completely filled. A
rebuild fills a second index, the successor, and then moves both aliases to it. In a document, `answer` holds
the search result. A `Snapshot` is a set of documents to write, which share one external version.
"""

import secrets
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from elasticsearch import ApiError, AsyncElasticsearch, NotFoundError, SSLError, TransportError

from core.errors import UnavailableError
from stores.locations.search import Search
from stores.search_index.documents import MAPPING_VERSION, MAPPINGS, SearchHit, Snapshot
from stores.search_index.queries import search_requests

WRITE_TIMEOUT_SECONDS = 30
SETTINGS = {
    "number_of_shards": 1,
    "auto_expand_replicas": "0-1",
    "refresh_interval": "250ms",
    # A document whose version is too high is repaired by deleting it and writing it again with a lower one.
    # Elasticsearch accepts that write only if it has already forgotten the deleted document's version.
    "gc_deletes": "-1",
}
# Each document is indexed with a digest (hash) of its content. The digest is left out of `_source`, so it is
# lost if another program rewrites the document, which reveals the change.
_DIGEST_MAPPING = {"digest": {"type": "keyword", "index": False}}
_FINGERPRINT_FIELDS: dict[str, Any] = {"source": False, "version": True, "docvalue_fields": ["digest"]}
# The status for a version conflict: the index already has this version of the document, or a newer one.
VERSION_CONFLICT = 409


class IndexState(NamedTuple):
    name: str
    complete: bool
    seeded_population: int | None
    """Built-in towns are loaded into SQL only if they have a minimum population. This is the minimum that
    applied when the index was last filled, so that a change can be detected. None if none were loaded.
    """


class Fingerprint(NamedTuple):
    """Identifies a stored document's content, so that it can be compared without being fetched."""

    version: int
    digest: str | None


class SearchIndex:
    """Every method raises UnavailableError if Elasticsearch is unreachable or rejects the request."""

    def __init__(self, client: AsyncElasticsearch, namespace: str) -> None:
        self._client = client.options(request_timeout=WRITE_TIMEOUT_SECONDS)
        # A running search fails if `promote_successor` deletes its index. The retry then reaches the new
        # index.
        self._search_client = client.options(max_retries=1, retry_on_status=(404, 503))
        self._prefix = f"{namespace}-locations"
        # The version keeps searches away from an index with an older mapping, in which they would silently
        # miss results. A complete index also gets the plain alias, which earlier releases search.
        self._read_alias = f"{self._prefix}-v{MAPPING_VERSION}"
        self._read_aliases = [self._read_alias, self._prefix]
        self._write_alias = f"{namespace}-locations-write"
        self._successor_alias = f"{namespace}-locations-next"

    async def find(self, search: Search) -> list[SearchHit]:
        for request in search_requests(search):
            with translate_errors():
                response = await self._search_client.search(
                    index=self._read_alias,
                    allow_partial_search_results=False,
                    filter_path="hits.hits._source",
                    **request,
                )
            if hits := response.body.get("hits", {}).get("hits"):
                return msgspec.convert([hit["_source"]["answer"] for hit in hits], list[SearchHit])
        return []

    async def write(self, snapshot: Snapshot, wait_until_visible: bool) -> None:
        # The successor is written first, so that it has this write whenever it is promoted.
        if await self._indices_with_alias(self._successor_alias):
            await self.write_successor(snapshot, wait_until_visible)
        await self._bulk(self._write_alias, _bulk_lines(snapshot), wait_until_visible)

    async def write_successor(self, snapshot: Snapshot, wait_until_visible: bool) -> None:
        await self._bulk(self._successor_alias, _bulk_lines(snapshot), wait_until_visible)

    async def delete(self, versions: Mapping[str, int]) -> None:
        """Deletes documents, given their versions by id. One whose stored version is higher is kept."""
        actions = ({"_id": id, "version": v, "version_type": "external_gte"} for id, v in versions.items())
        await self._bulk(self._write_alias, [{"delete": action} for action in actions], True)

    async def all_fingerprints(self, page_size: int) -> AsyncIterator[dict[str, Fingerprint]]:
        """Yields the fingerprints of all documents in pages, as they were when the scroll began."""
        client = self._client
        with translate_errors():
            response = await client.search(
                index=self._write_alias,
                scroll="2m",
                size=page_size,
                sort="_doc",
                allow_partial_search_results=False,
                **_FINGERPRINT_FIELDS,
            )
            while fingerprints := _parse_fingerprints(response.body):
                yield fingerprints
                response = await client.scroll(scroll_id=response["_scroll_id"], scroll="2m")
            with suppress(NotFoundError):
                await client.clear_scroll(scroll_id=response["_scroll_id"])

    async def fingerprints(self, ids: Collection[str]) -> dict[str, Fingerprint]:
        query = {"ids": {"values": list(ids)}}
        with translate_errors():
            await self._client.indices.refresh(index=self._write_alias)
            response = await self._client.search(
                index=self._write_alias, query=query, size=len(ids), **_FINGERPRINT_FIELDS
            )
        return _parse_fingerprints(response.body)

    async def state(self) -> IndexState | None:
        """Returns None if there is no index, or only an outdated one, which cannot take today's documents."""
        with translate_errors():
            try:
                [(name, index)] = (await self._client.indices.get(index=self._write_alias)).body.items()
            except NotFoundError:
                return None
        if _is_outdated(index):
            return None
        seeded_population = index["mappings"].get("_meta", {}).get("seeded_population")
        return IndexState(name, self._read_alias in index["aliases"], seeded_population)

    async def create(self) -> str:
        """Creates an empty index, in place of any outdated one."""
        with translate_errors():
            for alias in (self._successor_alias, self._write_alias):
                existing = await self._client.indices.get(index=alias, ignore_unavailable=True)
                for name, index in existing.body.items():
                    if _is_outdated(index):
                        await self._client.indices.delete(index=name, ignore_unavailable=True)
        return await self._create(self._write_alias)

    async def create_successor(self) -> str:
        """Creates an empty index that receives every write from now on, and deletes any earlier successor."""
        for unfinished in await self._indices_with_alias(self._successor_alias):
            with translate_errors():
                await self._client.indices.delete(index=unfinished)
        return await self._create(self._successor_alias)

    async def promote_successor(self, successor: str, seeded_population: int | None) -> None:
        """Atomically points the read and write aliases at the successor, and deletes the old index."""
        indices = self._client.indices
        actions: list[dict[str, Any]] = [
            *({"remove_index": {"index": old}} for old in await self._indices_with_alias(self._write_alias)),
            {"remove": {"index": successor, "alias": self._successor_alias, "must_exist": True}},
            {"add": {"index": successor, "alias": self._write_alias, "is_write_index": True}},
            {"add": {"index": successor, "aliases": self._read_aliases}},
        ]
        with translate_errors():
            await indices.refresh(index=successor)
            await indices.put_mapping(index=successor, meta={"seeded_population": seeded_population})
            await indices.update_aliases(actions=actions)

    async def withdraw(self, name: str) -> None:
        """Removes the read alias, so that searches fall back to SQL."""
        with translate_errors():
            await self._client.indices.delete_alias(index=name, name=self._read_aliases)

    async def publish(self, name: str, seeded_population: int | None) -> None:
        """Gives a completely filled index the read alias, so that searches use it."""
        indices = self._client.indices
        with translate_errors():
            await indices.refresh(index=name)
            await indices.put_mapping(index=name, meta={"seeded_population": seeded_population})
            await indices.update_aliases(actions=[{"add": {"index": name, "aliases": self._read_aliases}}])

    async def _indices_with_alias(self, alias: str) -> list[str]:
        with translate_errors(), suppress(NotFoundError):
            return list((await self._client.indices.get_alias(name=alias)).body)
        return []

    async def _create(self, alias: str) -> str:
        # Each index gets a unique name, so that one process cannot publish an index that another has only
        # begun to fill.
        name = f"{self._prefix}-{secrets.token_hex(4)}"
        # Elasticsearch allows one write index per alias, so if two processes race here, one of them fails.
        aliases = {alias: {"is_write_index": True}}
        mappings = MAPPINGS | {"properties": MAPPINGS["properties"] | _DIGEST_MAPPING}
        with translate_errors():
            await self._client.indices.create(
                index=name, settings=SETTINGS, mappings=mappings, aliases=aliases
            )
        return name

    async def _bulk(self, alias: str, lines: list[object], wait_until_visible: bool) -> None:
        if not lines:
            return
        with translate_errors():
            response = await self._client.bulk(
                index=alias,
                operations=msgspec.json.Encoder().encode_lines(lines),  # type: ignore[arg-type]
                require_alias=True,
                refresh="wait_for" if wait_until_visible else False,
                filter_path="items.*.error,items.*.status",
            )
        for item in response["items"]:
            [outcome] = item.values()
            if (error := outcome.get("error")) and outcome["status"] != VERSION_CONFLICT:
                raise UnavailableError(f"Elasticsearch rejected a document: {error.get('reason')}")


def digest(document: dict[str, Any]) -> str:
    return blake2b(msgspec.json.encode(document), digest_size=8).hexdigest()


@contextmanager
def translate_errors() -> Iterator[None]:
    """Converts the Elasticsearch client's errors to UnavailableError."""
    try:
        yield
    # The text of an SSLError is only "TLS error", so its `message` is used.
    except SSLError as error:
        raise UnavailableError(
            f"cannot use Elasticsearch: {error.message}; see BAROGRAPH_ELASTICSEARCH_CA_FILE"
        ) from error
    except (ApiError, TransportError) as error:
        raise UnavailableError(f"cannot use Elasticsearch: {error}") from error


def _is_outdated(index: dict[str, Any]) -> bool:
    return not MAPPINGS["properties"].keys() <= index["mappings"].get("properties", {}).keys()


def _bulk_lines(snapshot: Snapshot) -> list[object]:
    lines: list[object] = []
    for id, document in snapshot.documents.items():
        action = {"_id": id, "version": snapshot.version, "version_type": "external"}
        lines += {"index": action}, document | {"digest": digest(document)}
    return lines


def _parse_fingerprints(response: dict[str, Any]) -> dict[str, Fingerprint]:
    hits = response["hits"]["hits"]
    return {h["_id"]: Fingerprint(h["_version"], h.get("fields", {}).get("digest", [None])[0]) for h in hits}
