"""A parsed supergraph: the API schema that clients see, and which subgraphs can resolve each field."""

import random
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from graphql import GraphQLError, GraphQLSchema, build_ast_schema, parse, validate_schema

from core.errors import BadInputError
from gateway.supergraph.api_schema import build_api_schema, compile_internals_pattern
from gateway.supergraph.authorization import Coordinate, Requirements, read_requirements
from gateway.supergraph.features import read_features
from gateway.supergraph.joins import Joins


@dataclass(frozen=True)
class Supergraph:
    schema: GraphQLSchema
    """The full schema, including `@inaccessible` elements."""
    api_schema: GraphQLSchema
    joins: Joins
    """The `@join__*` directives, which say which subgraphs resolve each field and by which keys."""
    internals_pattern: re.Pattern[str]
    """Matches the names and addresses that a subgraph's error must not reveal to a client."""
    rollouts: tuple[tuple[float, Joins], ...]
    """For each progressive `@override(label: "percent(N)")`: N, and the joins with all overrides of N or more
    active.

    They are in ascending order of N. In `joins`, only the overrides of 100 percent are active.
    """
    requirements: Mapping[Coordinate, Requirements]
    """The authorization requirements of each protected field."""

    @property
    def subgraph_urls(self) -> dict[str, str]:
        return self.joins.urls

    def sample_overrides(self) -> Self:
        """Returns the supergraph for one request, with each progressive `@override` randomly active or not.

        One random number decides all the overrides, which keeps the number of distinct query plans small.
        """
        if self.rollouts:
            sample = random.random() * 100
            for percent, joins in self.rollouts:
                if sample < percent:
                    return replace(self, joins=joins)
        return self

    @classmethod
    def parse(cls, sdl: str) -> Self:
        try:
            document = parse(sdl)
            # `features` maps each linked specification, such as `join`, to its name in this document.
            features = read_features(document)
            schema = build_ast_schema(document)
            joins = Joins(schema, features["join"])
            partial_percents = sorted(joins.percents - {0, 100})
            rollouts = tuple(
                (percent, Joins(schema, features["join"], percent)) for percent in partial_percents
            )
            api_schema = build_api_schema(document, features)
            if errors := validate_schema(api_schema):
                raise errors[0]
        # graphql-core reports invalid SDL as a TypeError.
        except (GraphQLError, TypeError) as error:
            raise BadInputError(
                f"the supergraph is not valid: {_describe_error(error)}; compose it again"
            ) from error
        internals = compile_internals_pattern(schema, api_schema, joins.urls.values())
        return cls(schema, api_schema, joins, internals, rollouts, read_requirements(schema, features, joins))


def _describe_error(error: Exception) -> str:
    if isinstance(error, GraphQLError) and error.locations:
        return f"line {error.locations[0].line}: {error.message.rstrip('.')}"
    return str(error).splitlines()[0].rstrip(".")
