"""Snapshot tests that show each query with its printed query plan."""

from textwrap import dedent

import pytest

from tests.gateway.library import Library

# A printed fetch is always one line, so the line length limit is off.
# ruff: noqa: E501
PLANS = {
    "an interface's fields are selected on it once": """
        { works { id title } }

        1. catalog
           query { works { __typename id title } }
    """,
    "a client's alias never takes a key's place": """
        { book { isbn: title loans { id } } }

        1. catalog
           query { book { isbn: title isbn_2: isbn } }
        2. loans, after 1
           $r1 from book: Book { isbn=isbn_2 }
           query($r1: [_Any!]!) { _entities(representations: $r1) { ... on Book { loans { id } } } }
    """,
    "a missing key is fetched from another subgraph first": """
        { book { author { loans { id } } } }

        1. catalog
           query { book { author { email } } }
        2. members, after 1
           $r1 from book.author: Member { email }
           query($r1: [_Any!]!) { _entities(representations: $r1) { ... on Member { card { number } } } }
        3. loans, after 2
           $r1 from book.author: Member { card { number } }
           query($r1: [_Any!]!) { _entities(representations: $r1) { ... on Member { loans { id } } } }
    """,
    "a provided field needs no hop": """
        { loans { borrower { nickname } } }

        1. loans
           query { loans { borrower { nickname } } }
    """,
    "requires chain": """
        { loans { book { premium } } }

        1. loans
           query { loans { book { isbn } } }
        2. catalog, after 1
           $r1 from loans.book: Book { isbn }
           query($r1: [_Any!]!) { _entities(representations: $r1) { ... on Book { id price(currency: "EUR") weight } } }
        3. loans, after 2
           $r1 from loans.book: Book { isbn price weight }
           query($r1: [_Any!]!) { _entities(representations: $r1) { ... on Book { deposit } } }
        4. insurance, after 3
           $r1 from loans.book: Book { id deposit }
           query($r1: [_Any!]!) { _entities(representations: $r1) { ... on Book { premium } } }
    """,
    "conflicting requires share a request but not a representation": """
        { book { deposit depositInDollars } }

        1. catalog
           query { book { isbn price_2: price(currency: "EUR") weight price(currency: "USD") } }
        2. loans, after 1
           $r1 from book: Book { isbn price=price_2 weight }
           $r2 from book: Book { isbn price }
           query($r1: [_Any!]!, $r2: [_Any!]!) { _entities(representations: $r1) { ... on Book { deposit } } _entities2: _entities(representations: $r2) { ... on Book { depositInDollars } } }
    """,
    "a type with no key is reached through a shared root": """
        { branch { name manager { age } } }

        1. catalog
           query { branch { name } }
        2. members
           query { branch { manager { age } } }
    """,
    "an interface object's concrete type is fetched only when needed": """
        { popular { stars ... on Film { minutes } } }

        1. ratings
           query { popular { stars id } }
        2. catalog, after 1
           $r1 from popular: Work { id }
           query($r1: [_Any!]!) { _entities(representations: $r1) { __typename ... on Film { minutes } } }
    """,
    "mutations run in order": """
        mutation { lend(id: "b1") { book { title } } withdraw(id: "b2") { id } }

        1. loans
           mutation { lend(id: "b1") { book { isbn } } }
        2. catalog, after 1
           $r1 from lend.book: Book { isbn }
           query($r1: [_Any!]!) { _entities(representations: $r1) { ... on Book { title } } }
        then
        1. catalog
           mutation { withdraw(id: "b2") { id } }
    """,
}


@pytest.mark.parametrize("case", PLANS)
def test_a_query_has_its_plan(case):
    query, plan = dedent(PLANS[case]).strip().split("\n\n")
    engine = Library().engine
    assert str(engine.plan(engine.prepare(query, None))) == plan
