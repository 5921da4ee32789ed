"""Parses and validates a client's operation and coerces its variables, within the request limits."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphql import (
    DirectiveNode,
    DocumentNode,
    FragmentDefinitionNode,
    GraphQLError,
    GraphQLSchema,
    OperationDefinitionNode,
    OperationType,
    Source,
    SourceLocation,
    VariableNode,
    Visitor,
    get_operation_ast,
    get_variable_values,
    parse,
    validate,
    visit,
)

from gateway.errors import ErrorCode, RequestError
from gateway.limits import Limits, limit_exceeded
from gateway.limits.validation import bounded_rules, check_document, depth_limit_error
from gateway.subgraphs.protocol import Json

# The limits on errors per response, source locations per error, and characters per message.
_MAX_ERRORS = 20
_MAX_LOCATIONS = 10
_MAX_MESSAGE_LENGTH = 1_000


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    type: OperationType
    name: str | None
    definition: OperationDefinitionNode
    fragments: Mapping[str, FragmentDefinitionNode]
    conditions: tuple[str, ...]
    """The variables that `@skip` and `@include` read."""
    size: int
    """The length of the document in characters."""


def read_operation(
    schema: GraphQLSchema, query: str, operation_name: str | None, limits: Limits
) -> Operation:
    document = _parse(query, limits)
    _unlink_tokens(document)
    check_document(document, limits)
    if errors := validate(schema, document, bounded_rules(limits), max_errors=_MAX_ERRORS):
        raise _request_error(ErrorCode.GRAPHQL_VALIDATION_FAILED, errors)
    definition = get_operation_ast(document, operation_name)
    if definition is None:
        raise RequestError.with_code(
            ErrorCode.BAD_USER_INPUT,
            f"The document has no operation named '{operation_name}'."
            if operation_name
            else "The document has several operations. Name one in operationName.",
        )
    fragments = {
        node.name.value: node for node in document.definitions if isinstance(node, FragmentDefinitionNode)
    }
    finder = _ConditionFinder()
    if definition.variable_definitions:
        visit(document, finder)
    declared = [node.variable.name.value for node in definition.variable_definitions or ()]
    condition_names = tuple(name for name in declared if name in finder.names)
    name = definition.name.value if definition.name else None
    return Operation(definition.operation, name, definition, fragments, condition_names, len(query))


def coerce_variables(
    schema: GraphQLSchema, operation: Operation, variables: Json | None, limits: Limits
) -> Json:
    definitions = operation.definition.variable_definitions
    if not definitions:
        return {}
    _check_value_count(
        [(variables or {}).get(definition.variable.name.value) for definition in definitions], limits
    )
    values = get_variable_values(schema, definitions, variables or {}, max_errors=_MAX_ERRORS)
    if isinstance(values, list):
        raise _request_error(ErrorCode.BAD_USER_INPUT, values)
    for name in operation.conditions:
        if values.coerced.get(name, False) is None:
            raise RequestError.with_code(
                ErrorCode.BAD_USER_INPUT,
                f"Variable '${name}' is used by @skip or @include, so it cannot be null.",
            )
    return values.coerced


def _check_value_count(values: list[Any], limits: Limits) -> None:
    # The loop appends to the list that it iterates over, so nested values are counted too.
    for value in values:
        if isinstance(value, list | dict):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > limits.variable_values:
            problem = f"The variables hold more than {limits.variable_values:,} values"
            raise limit_exceeded("variable_values", problem, "Send fewer at a time")


def _parse(query: str, limits: Limits) -> DocumentNode:
    if len(query) > limits.query_length:
        problem = f"The document is longer than {limits.query_length:,} characters"
        raise limit_exceeded("query_length", problem, "Send long values as variables")
    try:
        return parse(_IndexedSource(query), max_tokens=limits.tokens, allow_empty_selection_sets=False)
    except GraphQLError as error:
        if f"more than {limits.tokens} tokens" in error.message:
            raise limit_exceeded("tokens", f"The document has more than {limits.tokens:,} tokens") from None
        if "too deeply" in error.message:
            raise depth_limit_error(limits) from None
        raise _request_error(ErrorCode.GRAPHQL_PARSE_FAILED, [error]) from error


def _unlink_tokens(document: DocumentNode) -> None:
    """Breaks the reference cycles in the lexer's doubly linked list of tokens.

    Otherwise the tokens of an operation that leaves the cache would stay in memory until a full garbage
    collection.
    """
    token = document.loc.start_token if document.loc else None
    while token:
        next_token, token.prev, token.next = token.next, None, None
        token = next_token


def _request_error(code: ErrorCode, errors: Iterable[GraphQLError]) -> RequestError:
    return RequestError([_format_error(error) | {"extensions": {"code": code.value}} for error in errors])


def _format_error(error: GraphQLError) -> Json:
    """Formats an error with a capped message length and number of locations.

    A message can quote the request, and one error can point to a thousand repeats of a field.
    """
    message = error.message
    if len(message) > _MAX_MESSAGE_LENGTH:
        message = f"{message[: _MAX_MESSAGE_LENGTH // 2]}…{message[-_MAX_MESSAGE_LENGTH // 2 :]}"
    locations = [location.formatted for location in (error.locations or ())[:_MAX_LOCATIONS]]
    return {"message": message, "locations": locations} if locations else {"message": message}


class _IndexedSource(Source):
    """Indexes the line starts once. The base class rescans the text for every node of every error."""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self.body))]

    def get_location(self, position: int) -> SourceLocation:
        line = bisect_right(self._line_starts, position)
        return SourceLocation(line, position - self._line_starts[line - 1] + 1)


class _ConditionFinder(Visitor):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def enter_directive(self, node: DirectiveNode, *_: Any) -> None:
        if node.name.value in ("skip", "include"):
            values = [argument.value for argument in node.arguments or ()]
            self.names |= {value.name.value for value in values if isinstance(value, VariableNode)}
