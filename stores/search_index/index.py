"""Searches and maintains the Elasticsearch index of locations. It scores exact and prefix matches as the SQL
search does, and also tolerates typos.

Writers use one alias and readers another. An index gets the read alias only once it is completely filled. A
rebuild fills a second index, the successor, and then moves both aliases to it. In a document, `own` holds the
primary name and codes, `other` the alternate names, `standing` the rank (a score that grows with population),
and `answer` the search result. A `Snapshot` is a set of documents to write, which share one external version.
"""

import secrets
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from elasticsearch import ApiError, AsyncElasticsearch, NotFoundError, SSLError, TransportError

from core.errors import UnavailableError
from stores.locations.names import EXACT_MATCH_BONUS, PRIMARY_NAME_BONUS
from stores.locations.search import Search
from stores.search_index.documents import MAPPINGS, SearchHit, Snapshot

Json = dict[str, Any]

# The minimum text lengths for tolerating one typo and two. Shorter text is too similar to too many names.
ONE_TYPO_MIN_LENGTH = 4
TWO_TYPOS_MIN_LENGTH = 7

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
        self._read_alias = f"{namespace}-locations"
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
        with translate_errors():
            try:
                [(name, index)] = (await self._client.indices.get(index=self._write_alias)).body.items()
            except NotFoundError:
                return None
        seeded_population = index["mappings"].get("_meta", {}).get("seeded_population")
        return IndexState(name, self._read_alias in index["aliases"], seeded_population)

    async def create(self) -> str:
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
            {"add": {"index": successor, "alias": self._read_alias}},
        ]
        with translate_errors():
            await indices.refresh(index=successor)
            await indices.put_mapping(index=successor, meta={"seeded_population": seeded_population})
            await indices.update_aliases(actions=actions)

    async def withdraw(self, name: str) -> None:
        """Removes the read alias, so that searches fall back to SQL."""
        with translate_errors():
            await self._client.indices.delete_alias(index=name, name=self._read_alias)

    async def publish(self, name: str, seeded_population: int | None) -> None:
        """Gives a completely filled index the read alias, so that searches use it."""
        indices = self._client.indices
        with translate_errors():
            await indices.refresh(index=name)
            await indices.put_mapping(index=name, meta={"seeded_population": seeded_population})
            await indices.put_alias(index=name, name=self._read_alias)

    async def _indices_with_alias(self, alias: str) -> list[str]:
        with translate_errors(), suppress(NotFoundError):
            return list((await self._client.indices.get_alias(name=alias)).body)
        return []

    async def _create(self, alias: str) -> str:
        # Each index gets a unique name, so that one process cannot publish an index that another has only
        # begun to fill.
        name = f"{self._read_alias}-{secrets.token_hex(4)}"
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


def search_requests(search: Search) -> Iterator[Json]:
    """Yields the search requests to try in order until one has results.

    A fuzzy search comes last, because it costs as much as several plain ones.
    """
    if text := search.text:
        yield _search_request(
            search, _scoring_query([("prefix", {"value": text}), ("term", {"value": text})])
        )
        if len(text) >= ONE_TYPO_MIN_LENGTH:
            edits = (2, 1) if len(text) >= TWO_TYPOS_MIN_LENGTH else (1,)
            fuzzy_matches = [
                ("fuzzy", {"value": text, "fuzziness": n, "rewrite": "constant_score"}) for n in edits
            ]
            yield _search_request(search, _scoring_query(fuzzy_matches))
    else:
        yield _search_request(search, None)


def _search_request(search: Search, scoring_query: Json | None) -> Json:
    query: Json = {"bool": {"filter": _filters(search)}}
    order: Json = {"standing": "desc"}
    if scoring_query:
        query["bool"]["must"] = scoring_query
        order = {"_score": "desc"}
    elif near := search.near:
        order = {"_geo_distance": {"point": [near.longitude, near.latitude], "order": "asc"}}
    return {"query": query, "sort": [order, {"id": "asc"}], "size": search.first, "track_total_hits": False}


def _scoring_query(match_types: list[tuple[str, Json]]) -> Json:
    """Builds the scoring query from match types, worst first.

    Each match type scores `EXACT_MATCH_BONUS` more than the previous one, which outweighs any rank.
    """
    matches = [
        {"constant_score": {"filter": {kind: {field: terms}}, "boost": tier * EXACT_MATCH_BONUS + bonus}}
        for tier, (kind, terms) in enumerate(match_types, 1)
        for field, bonus in (("own", PRIMARY_NAME_BONUS), ("other", 0))
    ]
    return {
        "function_score": {
            "query": {"dis_max": {"queries": matches}},
            "field_value_factor": {"field": "standing"},
            "boost_mode": "sum",
        }
    }


def _filters(search: Search) -> list[Json]:
    filters: list[Json] = []
    if near := search.near:
        # A geo_point is rounded to about a centimetre. The margin ensures that a circle contains its centre.
        metres = near.radius_km * 1000 + 0.05
        filters.append({"geo_distance": {"distance": metres, "point": [near.longitude, near.latitude]}})
    if box := search.within:
        filters.append(_between("latitude", box.south, box.north))
        # A box that crosses the antimeridian has two spans of longitude.
        filters.append({"bool": {"should": [_between("longitude", *span) for span in box.spans()]}})
    if search.country:
        filters.append({"term": {"country": search.country}})
    return filters


def _between(field: str, lowest: float, highest: float) -> Json:
    return {"range": {field: {"gte": lowest, "lte": highest}}}


def _bulk_lines(snapshot: Snapshot) -> list[object]:
    lines: list[object] = []
    for id, document in snapshot.documents.items():
        action = {"_id": id, "version": snapshot.version, "version_type": "external"}
        lines += {"index": action}, document | {"digest": digest(document)}
    return lines


def _parse_fingerprints(response: dict[str, Any]) -> dict[str, Fingerprint]:
    hits = response["hits"]["hits"]
    return {h["_id"]: Fingerprint(h["_version"], h.get("fields", {}).get("digest", [None])[0]) for h in hits}
