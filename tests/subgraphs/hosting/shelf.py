"""A small example subgraph of books, whose state a test can inspect and change."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import date

import strawberry
from aiodataloader import DataLoader
from graphql import GraphQLError
from strawberry.scalars import JSON

from core.errors import BadInputError, UnavailableError
from subgraphs.hosting.local import LocalSubgraph
from subgraphs.shared.access import caller_identity

SECRET = "a secret of thirty-two bytes or more"

FAILURES = {
    "bug": lambda: KeyError("password=hunter2"),
    "uncoded": lambda: GraphQLError("password=hunter2"),
    "input": lambda: BadInputError("`from` is after `to`."),
    "down": lambda: UnavailableError("postgres at db.internal is down"),
    "coded": lambda: GraphQLError("No such book.", extensions={"code": "NOT_FOUND", "id": 7}),
}


class Shelf:
    def __init__(self):
        self.titles = {"1": "Emma", "2": "Ulysses"}
        self.batches = []
        self.writing = asyncio.Event()
        self.may_write = asyncio.Event()
        self.written = asyncio.Event()
        self.news = asyncio.Queue()
        self.subscribed = asyncio.Event()
        self.unsubscribed = asyncio.Event()
        self.subgraph = LocalSubgraph(SCHEMA, lambda: Context(self))

    async def load_titles(self, ids):
        self.batches.append(ids)
        return [self.titles[book_id] for book_id in ids]


class Context:
    def __init__(self, shelf):
        self.shelf = shelf
        self.titles = DataLoader(shelf.load_titles)


@strawberry.federation.type(keys=["id"])
class Book:
    id: strawberry.ID
    title_when_sent: str | None = None

    @strawberry.field
    async def title(self, info: strawberry.Info) -> str | None:
        return await info.context.titles.load(self.id)

    @strawberry.field
    def reader(self, info: strawberry.Info) -> str | None:
        identity = caller_identity(info)
        return identity and identity.id

    @classmethod
    def resolve_reference(cls, info: strawberry.Info, **key):
        return cls(id=key["id"])


@strawberry.type
class Query:
    @strawberry.field
    def book(self) -> Book:
        return Book(id="1")

    @strawberry.field
    def echo(self, value: JSON | None = None, day: date | None = None) -> JSON | None:
        return value

    @strawberry.field
    def fail(self, how: str) -> str | None:
        raise FAILURES[how]()


@strawberry.type
class Mutation:
    @strawberry.mutation
    def rename(self, info: strawberry.Info, title: str) -> Book:
        info.context.shelf.titles["1"] = title
        return Book(id="1")

    @strawberry.mutation
    async def rename_slowly(self, info: strawberry.Info, title: str) -> Book:
        shelf = info.context.shelf
        shelf.writing.set()
        await shelf.may_write.wait()
        shelf.titles["1"] = title
        shelf.written.set()
        return Book(id="1")


@strawberry.type
class Subscription:
    @strawberry.subscription
    async def news(self, info: strawberry.Info, since: int = 0) -> AsyncGenerator[Book, None]:
        """Sends the book for each id in the queue. A key of FAILURES raises that error, and None ends the
        stream.
        """
        shelf = info.context.shelf
        shelf.subscribed.set()
        try:
            while item := await shelf.news.get():
                if item in FAILURES:
                    raise FAILURES[item]()
                yield Book(id=item, title_when_sent=await info.context.titles.load(item))
        finally:
            shelf.unsubscribed.set()


SCHEMA = strawberry.federation.Schema(Query, Mutation, Subscription, federation_version="2.9")
