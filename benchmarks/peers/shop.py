"""Four HTTP subgraphs of an example shop, which implement the supergraph of the public
graphql-gateways-benchmark. Each is served at /NAME.

They cache their responses, to leave the CPU to the gateway being measured.
`python -m benchmarks.peers.shop PORT` serves them on loopback.
"""

import sys
from functools import lru_cache
from typing import Any

import msgspec
import uvloop
from graphql import GraphQLSchema, build_schema, graphql_sync

from benchmarks.peers.asgi_server import serve
from core.http.asgi import Receive, Scope, Send, read_body, respond

Json = dict[str, Any]

SCHEMAS = {
    "accounts": """type Query { user(id: ID!): User users: [User] }
        type User @key(fields: "id") { id: ID! name: String username: String }""",
    "products": """type Query { topProducts(first: Int = 5): [Product] }
        type Product @key(fields: "upc") { upc: String! name: String price: Int weight: Int }""",
    "inventory": """type Product @key(fields: "upc") { upc: String! price: Int @external weight: Int @external
        inStock: Boolean shippingEstimate: Int @requires(fields: "price weight") }""",
    "reviews": """type Review @key(fields: "id") { id: ID! body: String product: Product
        author: User @provides(fields: "username") }
        type User @key(fields: "id") { id: ID! username: String @external reviews: [Review] }
        type Product @key(fields: "upc") { upc: String! reviews: [Review] }""",
}
ENTITIES = {
    "accounts": "User",
    "products": "Product",
    "inventory": "Product",
    "reviews": "Review | User | Product",
}
_MAX_BODY_BYTES = 2**20


def user(number: int) -> Json:
    return {
        "__typename": "User",
        "id": str(number),
        "name": f"Customer {number}",
        "username": f"customer{number}",
        "reviews": lambda _: [review(2 * number + n) for n in range(2)],
    }


def product(number: int) -> Json:
    return {
        "__typename": "Product",
        "upc": str(number),
        "name": f"Umbrella {number}",
        "price": 10 + number,
        "weight": 200 + number,
        "inStock": number % 3 > 0,
        "shippingEstimate": 210 + 2 * number,
        "reviews": lambda _: [review(3 * number + n) for n in range(3)],
    }


def review(number: int) -> Json:
    return {
        "__typename": "Review",
        "id": str(number),
        "body": f"It kept me dry for {number} days, and the wind has not yet turned it inside out.",
        "author": lambda _: user(number // 2),
        "product": lambda _: product(number // 3),
    }


def _entity(representation: Json) -> Json:
    if representation["__typename"] != "Product":
        return (user if representation["__typename"] == "User" else review)(int(representation["id"]))
    # The estimate is computed from the fields that the gateway sent, so a gateway that mishandles `@requires`
    # gets a wrong result.
    return product(int(representation["upc"])) | {
        "shippingEstimate": lambda _: representation["price"] + representation["weight"]
    }


ROOT = {
    "user": lambda _, id: user(int(id)),
    "users": lambda _: [user(number) for number in range(6)],
    # `first` selects which five products are returned, so that requests differ while responses stay the same
    # size.
    "topProducts": lambda _, first: [product(5 * first + n) for n in range(5)],
    "_entities": lambda _, representations: [_entity(representation) for representation in representations],
}


@lru_cache
def _schema(name: str) -> GraphQLSchema:
    federation = f"""scalar _Any union _Entity = {ENTITIES[name]}
        {"extend" if "type Query" in SCHEMAS[name] else ""}
        type Query {{ _entities(representations: [_Any!]!): [_Entity]! }}"""
    return build_schema(f"{SCHEMAS[name]} {federation}", assume_valid=True)


@lru_cache(10_000)
def _cached_response(name: str, body: bytes) -> bytes:
    request = msgspec.json.decode(body)
    result = graphql_sync(_schema(name), request["query"], ROOT, variable_values=request.get("variables"))
    return msgspec.json.encode(result.formatted)


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    body = bytes(await read_body(scope, receive, _MAX_BODY_BYTES))
    await respond(send, 200, _cached_response(scope["path"].strip("/"), body))


if __name__ == "__main__":
    uvloop.run(serve(app, int(sys.argv[1])))
