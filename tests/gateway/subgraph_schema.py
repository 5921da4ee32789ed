"""Builds the schema that a subgraph serves for its SDL, including `_entities`, so that fetches can be
validated.
"""

import re
from functools import lru_cache

from graphql import ObjectTypeDefinitionNode, build_ast_schema, parse, validate, validation

# The rules that a planner bug could break. The other rules cover syntax that the planner never writes, or
# that it copies from a valid query.
_RULES = [
    validation.FieldsOnCorrectTypeRule,
    validation.KnownArgumentNamesRule,
    validation.KnownFragmentNamesRule,
    validation.KnownTypeNamesRule,
    validation.NoUndefinedVariablesRule,
    validation.NoUnusedFragmentsRule,
    validation.NoUnusedVariablesRule,
    validation.OverlappingFieldsCanBeMergedRule,
    validation.PossibleFragmentSpreadsRule,
    validation.ScalarLeafsRule,
    validation.UniqueVariableNamesRule,
    validation.VariablesInAllowedPositionRule,
]


@lru_cache(2000)
def valid_fetch(schema, query):
    document = parse(query, no_location=True, allow_empty_selection_sets=False)
    assert validate(schema, document, _RULES) == [], query
    return document


def subgraph_schema(sdl):
    # A subgraph may extend a type that only another one defines.
    for kind, name in re.findall(r"extend (type|interface|union) (\w+)", sdl):
        if not re.search(rf"(?<!extend )\b{kind} {name}\b", sdl):
            sdl = re.sub(rf"extend ({kind} {name})\b", r"\1", sdl, count=1)
    entities = [
        definition.name.value
        for definition in parse(sdl).definitions
        if isinstance(definition, ObjectTypeDefinitionNode)
        and any(directive.name.value == "key" for directive in definition.directives or ())
    ]
    if entities:
        query = "extend type Query" if re.search(r"\btype Query\b", sdl) else "type Query"
        sdl += f"""
            scalar _Any
            union _Entity = {" | ".join(entities)}
            {query} {{ _entities(representations: [_Any!]!): [_Entity]! }}
        """
    return build_ast_schema(parse(sdl), assume_valid=True)
