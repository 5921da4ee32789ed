"""What a supergraph's `@cost`, `@listSize` and `@rangeSize` say."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, cast

from graphql import (
    DefinitionNode,
    DocumentNode,
    GraphQLArgument,
    GraphQLField,
    GraphQLInputField,
    GraphQLInputObjectType,
    GraphQLSchema,
    get_named_type,
    is_leaf_type,
)

from gateway.errors import Code, RequestError
from gateway.subgraph import Json
from gateway.supergraph.features import applications, read_features

DEFAULT_LIST_SIZE = 3
"""Small, so that a graph with no directives is refused only lists nested about ten deep."""


@dataclass(frozen=True, slots=True)
class RangeSize:
    """A list with an item for each step between two dates or times."""

    start_argument: str
    end_argument: str
    step_seconds: int
    max_size: int
    when_argument: str | None
    equals: str | None

    def given(self, arguments: Json) -> int | None:
        """None if it does not apply."""
        if self.when_argument and _at(arguments, self.when_argument) != self.equals:
            return None
        start, end = (_instant(_at(arguments, name)) for name in (self.start_argument, self.end_argument))
        if start is None or end is None:
            return None
        return max(0, min(self.max_size, int((end - start).total_seconds()) // self.step_seconds + 1))


@dataclass(frozen=True, slots=True)
class ListSize:
    assumed: int
    slicing_arguments: tuple[str, ...]
    sized_fields: tuple[str, ...]
    requires_one: bool
    ranges: tuple[RangeSize, ...]

    @property
    def arguments(self) -> set[str]:
        """The names of those that the size depends on."""
        paths: list[str | None] = list(self.slicing_arguments)
        for each in self.ranges:
            paths += (each.start_argument, each.end_argument, each.when_argument)
        return {path.partition(".")[0] for path in paths if path}

    def given(self, field: str, arguments: Json) -> int:
        for each in self.ranges:
            if (steps := each.given(arguments)) is not None:
                return steps
        sizes = [size for name in self.slicing_arguments if (size := _at(arguments, name)) is not None]
        if self.requires_one and self.slicing_arguments and len(sizes) != 1:
            message = f"Give '{field}' exactly one of these arguments: {', '.join(self.slicing_arguments)}."
            raise RequestError.of(Code.BAD_USER_INPUT, message)
        return max(map(self._size, sizes), default=self.assumed)

    def _size(self, value: Any) -> int:
        if isinstance(value, list):
            return len(value)
        # A subgraph may well take a negative size to mean no limit.
        return int(value) if isinstance(value, int | float) and 0 <= value < float("inf") else self.assumed


class Prices:
    def __init__(self, schema: GraphQLSchema) -> None:
        self.schema = schema
        links = cast("list[DefinitionNode]", [schema.ast_node, *schema.extension_ast_nodes])
        names = read_features(DocumentNode(definitions=tuple(filter(None, links))))
        self._cost = names.get("cost", "cost")
        self._list_size = names.get("listSize", f"{self._cost}__listSize")
        self._range_size = names.get("rangeSize", "")

    def weight(self, element: GraphQLField | GraphQLArgument | GraphQLInputField) -> int:
        """Its own, else its type's, else 1 for an object and 0 for a scalar or an enum."""
        type_ = get_named_type(element.type)
        for node in (element.ast_node, type_.ast_node):
            for cost in applications(node.directives if node else (), self._cost):
                return max(0, int(cost["weight"]))
        return 0 if is_leaf_type(type_) else 1

    def input_weight(self, element: GraphQLArgument | GraphQLInputField, value: Any) -> int:
        if value is None:
            return 0
        type_ = get_named_type(element.type)
        if not isinstance(type_, GraphQLInputObjectType):
            return self.weight(element) * (len(value) if isinstance(value, list) else 1)
        if isinstance(value, list):
            return sum(self.input_weight(element, item) for item in value)
        return self.weight(element) + sum(self.input_weight(type_.fields[key], value[key]) for key in value)

    def list_size(self, field: GraphQLField) -> ListSize | None:
        directives = field.ast_node.directives if field.ast_node else ()
        ranges = tuple(
            RangeSize(
                said["startArgument"],
                said["endArgument"],
                max(1, said["stepSeconds"]),
                said["maxSize"],
                said.get("whenArgument"),
                said.get("equals"),
            )
            for said in applications(directives, self._range_size)
        )
        said = next(applications(directives, self._list_size), None)
        if said is None:
            return ListSize(DEFAULT_LIST_SIZE, (), (), False, ranges) if ranges else None
        assumed = said.get("assumedSize")
        return ListSize(
            DEFAULT_LIST_SIZE if assumed is None or assumed < 0 else assumed,
            _names(said.get("slicingArguments")),
            _names(said.get("sizedFields")),
            said.get("requireOneSlicingArgument") is not False,
            ranges,
        )


def _instant(value: Any) -> datetime | None:
    """None for what is no ISO 8601 date or time. The subgraph says what is wrong with it."""
    try:
        instant = datetime.fromisoformat(value.upper())
    except (AttributeError, ValueError):
        return None
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)


def _names(value: str | list[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
