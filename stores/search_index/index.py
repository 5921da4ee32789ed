"""The index itself. Writers reach it by one alias, and readers by another that only a complete index has."""

import secrets
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from elasticsearch import ApiError, AsyncElasticsearch, NotFoundError, SSLError, TransportError

from core.errors import UnavailableError
from stores.locations.search import Search
from stores.search_index import queries
from stores.search_index.documents import MAPPINGS, Answer, Snapshot

WRITE_SECONDS = 30
SETTINGS = {
    "number_of_shards": 1,
    "auto_expand_replicas": "0-1",
    "refresh_interval": "250ms",
    # A deleted document's version would go on refusing the write that mends it.
    "gc_deletes": "-1",
}
# It is left out of `_source`, so a document that anyone else rewrites loses its digest.
_DIGEST = {"digest": {"type": "keyword", "index": False}}
_STAMPS: dict[str, Any] = {"source": False, "version": True, "docvalue_fields": ["digest"]}
# The index has that version of the document, or a newer one.
SUPERSEDED = 409


class State(NamedTuple):
    name: str
    complete: bool
    seeded_population: int | None
    """What SQL held when the index was last filled."""


class Stamp(NamedTuple):
    """Tells a stored document from any other, without reading it."""

    version: int
    digest: str | None


def digest(document: dict[str, Any]) -> str:
    return blake2b(msgspec.json.encode(document), digest_size=8).hexdigest()


class SearchIndex:
    """Each method raises UnavailableError when Elasticsearch cannot do it."""

    def __init__(self, client: AsyncElasticsearch, namespace: str) -> None:
        self._patient = client.options(request_timeout=WRITE_SECONDS)
        # A search that is under way fails if `hand_over` deletes its index. The second try finds the new one.
        self._searching = client.options(max_retries=1, retry_on_status=(404, 503))
        self._for_reading = f"{namespace}-locations"
        self._for_writing = f"{namespace}-locations-write"
        self._successor = f"{namespace}-locations-next"

    async def find(self, search: Search) -> list[Answer]:
        for request in queries.requests(search):
            with outages():
                reply = await self._searching.search(
                    index=self._for_reading,
                    allow_partial_search_results=False,
                    filter_path="hits.hits._source",
                    **request,
                )
            if hits := reply.body.get("hits", {}).get("hits"):
                return msgspec.convert([hit["_source"]["answer"] for hit in hits], list[Answer])
        return []

    async def write(self, snapshot: Snapshot, wait_until_visible: bool) -> None:
        # The successor comes first, so that it has the write whenever it takes over.
        if await self._named(self._successor):
            await self.write_successor(snapshot, wait_until_visible)
        await self._bulk(self._for_writing, _writes(snapshot), wait_until_visible)

    async def write_successor(self, snapshot: Snapshot, wait_until_visible: bool) -> None:
        await self._bulk(self._successor, _writes(snapshot), wait_until_visible)

    async def delete(self, versions: Mapping[str, int]) -> None:
        """Leaves those that have gained a higher version."""
        actions = ({"_id": id, "version": v, "version_type": "external_gte"} for id, v in versions.items())
        await self._bulk(self._for_writing, [{"delete": action} for action in actions], True)

    async def all_stamps(self, page: int) -> AsyncIterator[dict[str, Stamp]]:
        """As they were when it began."""
        client = self._patient
        with outages():
            reply = await client.search(
                index=self._for_writing,
                scroll="2m",
                size=page,
                sort="_doc",
                allow_partial_search_results=False,
                **_STAMPS,
            )
            while stamps := _stamps(reply.body):
                yield stamps
                reply = await client.scroll(scroll_id=reply["_scroll_id"], scroll="2m")
            with suppress(NotFoundError):
                await client.clear_scroll(scroll_id=reply["_scroll_id"])

    async def stamps(self, ids: Collection[str]) -> dict[str, Stamp]:
        query = {"ids": {"values": list(ids)}}
        with outages():
            await self._patient.indices.refresh(index=self._for_writing)
            reply = await self._patient.search(index=self._for_writing, query=query, size=len(ids), **_STAMPS)
        return _stamps(reply.body)

    async def state(self) -> State | None:
        with outages():
            try:
                [(name, index)] = (await self._patient.indices.get(index=self._for_writing)).body.items()
            except NotFoundError:
                return None
        seeded_population = index["mappings"].get("_meta", {}).get("seeded_population")
        return State(name, self._for_reading in index["aliases"], seeded_population)

    async def create(self) -> str:
        return await self._create(self._for_writing)

    async def create_successor(self) -> str:
        """An empty index that gets every write from now on. It replaces one that was left unfinished."""
        for unfinished in await self._named(self._successor):
            with outages():
                await self._patient.indices.delete(index=unfinished)
        return await self._create(self._successor)

    async def hand_over(self, successor: str, seeded_population: int | None) -> None:
        """Moves readers and writers to the successor and deletes the old index, in one step."""
        indices = self._patient.indices
        actions: list[dict[str, Any]] = [
            *({"remove_index": {"index": old}} for old in await self._named(self._for_writing)),
            {"remove": {"index": successor, "alias": self._successor, "must_exist": True}},
            {"add": {"index": successor, "alias": self._for_writing, "is_write_index": True}},
            {"add": {"index": successor, "alias": self._for_reading}},
        ]
        with outages():
            await indices.refresh(index=successor)
            await indices.put_mapping(index=successor, meta={"seeded_population": seeded_population})
            await indices.update_aliases(actions=actions)

    async def withdraw(self, name: str) -> None:
        with outages():
            await self._patient.indices.delete_alias(index=name, name=self._for_reading)

    async def publish(self, name: str, seeded_population: int | None) -> None:
        indices = self._patient.indices
        with outages():
            await indices.refresh(index=name)
            await indices.put_mapping(index=name, meta={"seeded_population": seeded_population})
            await indices.put_alias(index=name, name=self._for_reading)

    async def _named(self, alias: str) -> list[str]:
        with outages(), suppress(NotFoundError):
            return list((await self._patient.indices.get_alias(name=alias)).body)
        return []

    async def _create(self, alias: str) -> str:
        # The name is new each time, so that nobody can publish an index that another has only begun.
        name = f"{self._for_reading}-{secrets.token_hex(4)}"
        # Elasticsearch allows an alias one write index, so of two that race here, one fails.
        aliases = {alias: {"is_write_index": True}}
        mappings = MAPPINGS | {"properties": MAPPINGS["properties"] | _DIGEST}
        with outages():
            await self._patient.indices.create(
                index=name, settings=SETTINGS, mappings=mappings, aliases=aliases
            )
        return name

    async def _bulk(self, alias: str, lines: list[object], wait_until_visible: bool) -> None:
        if not lines:
            return
        with outages():
            reply = await self._patient.bulk(
                index=alias,
                operations=msgspec.json.Encoder().encode_lines(lines),  # type: ignore[arg-type]
                require_alias=True,
                refresh="wait_for" if wait_until_visible else False,
                filter_path="items.*.error,items.*.status",
            )
        for item in reply["items"]:
            [outcome] = item.values()
            if (fault := outcome.get("error")) and outcome["status"] != SUPERSEDED:
                raise UnavailableError(f"Elasticsearch refused a document: {fault.get('reason')}")


def _writes(snapshot: Snapshot) -> list[object]:
    lines: list[object] = []
    for id, document in snapshot.documents.items():
        action = {"_id": id, "version": snapshot.version, "version_type": "external"}
        lines += {"index": action}, document | {"digest": digest(document)}
    return lines


def _stamps(reply: dict[str, Any]) -> dict[str, Stamp]:
    hits = reply["hits"]["hits"]
    return {h["_id"]: Stamp(h["_version"], h.get("fields", {}).get("digest", [None])[0]) for h in hits}


@contextmanager
def outages() -> Iterator[None]:
    try:
        yield
    except SSLError as error:  # Its own text is only "TLS error".
        raise UnavailableError(
            f"cannot use Elasticsearch: {error.message}; see BAROGRAPH_ELASTICSEARCH_CA_FILE"
        ) from error
    except (ApiError, TransportError) as error:
        raise UnavailableError(f"cannot use Elasticsearch: {error}") from error
