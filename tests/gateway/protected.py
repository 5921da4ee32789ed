"""Adds authorization directives to a test supergraph, as a composer would."""

import re

from core.http.graphql import Caller
from core.security.identity import Identity
from gateway.supergraph import Supergraph

_LINKS = """
    @link(url: "https://specs.apollo.dev/authenticated/v0.1", for: SECURITY)
    @link(url: "https://specs.apollo.dev/requiresScopes/v0.1", for: SECURITY)
"""
_DEFINITIONS = """
directive @authenticated on FIELD_DEFINITION | OBJECT | INTERFACE | SCALAR | ENUM
directive @requiresScopes(scopes: [[requiresScopes__Scope!]!]!)
    on FIELD_DEFINITION | OBJECT | INTERFACE | SCALAR | ENUM
scalar requiresScopes__Scope
"""
ANONYMOUS = Caller()


def caller_with(*scopes, name="ann"):
    return Caller(identity=Identity(f"user:{name}", 2**60, frozenset(scopes)))


def with_directives(sdl, marks):
    """`marks` maps each `Type` or `Type.field` to the directives to add to it."""
    for coordinate, directives in marks.items():
        owner, _, field = coordinate.partition(".")
        head = rf"^(?:type|interface|enum|scalar) {owner}\b"
        before = head + (rf"[\s\S]*?^  {field}\b.*" if field else r"[^@{\n]*")
        sdl, count = re.subn(before, rf"\g<0> {directives} ", sdl, count=1, flags=re.MULTILINE)
        assert count, coordinate
    return re.sub(r"^schema\b", f"schema {_LINKS}", sdl, count=1, flags=re.MULTILINE) + _DEFINITIONS


def protected(sdl, marks):
    return Supergraph.parse(with_directives(sdl, marks))
