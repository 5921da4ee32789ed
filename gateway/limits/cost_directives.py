"""Reads a supergraph's demand control directives, from which an operation's cost is estimated.

`@cost` and `@listSize` are Apollo's. `@rangeSize` is Barograph's own, and derives a list's size from a time
range.
"""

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

from gateway.errors import ErrorCode, RequestError
from gateway.subgraphs.protocol import Json
from gateway.supergraph.features import directive_arguments, read_features

DEFAULT_LIST_SIZE = 3
"""The size assumed for a list without a directive.

It is small, so that in a graph without directives a query exceeds the cost limit only if it nests lists about
ten deep.
"""


@dataclass(frozen=True, slots=True)
class RangeSize:
    """A `@rangeSize` directive: the list has one item for each step between two dates or times."""

    start_argument: str
    end_argument: str
    step_seconds: int
    max_size: int
    when_argument: str | None
    equals: str | None
    """If `when_argument` is set, the directive applies only when that argument has this value."""

    def size_for(self, arguments: Json) -> int | None:
        """Returns the list's size for these arguments, or None if the directive does not apply to them."""
        if self.when_argument and _value_at(arguments, self.when_argument) != self.equals:
            return None
        start, end = (
            _parse_time(_value_at(arguments, name)) for name in (self.start_argument, self.end_argument)
        )
        if start is None or end is None:
            return None
        return max(0, min(self.max_size, int((end - start).total_seconds()) // self.step_seconds + 1))


@dataclass(frozen=True, slots=True)
class ListSize:
    """A field's `@listSize` directive, together with its `@rangeSize` directives, which take precedence."""

    assumed_size: int
    slicing_arguments: tuple[str, ...]
    sized_fields: tuple[str, ...]
    requires_one_slicing_argument: bool
    ranges: tuple[RangeSize, ...]

    @property
    def arguments(self) -> set[str]:
        """The names of the arguments that the size depends on."""
        paths: list[str | None] = list(self.slicing_arguments)
        for range_size in self.ranges:
            paths += (range_size.start_argument, range_size.end_argument, range_size.when_argument)
        return {path.partition(".")[0] for path in paths if path}

    def size_for(self, field: str, arguments: Json) -> int:
        """Returns the list's size for these arguments. `field` is the field's name, for the error message."""
        for range_size in self.ranges:
            if (steps := range_size.size_for(arguments)) is not None:
                return steps
        sizes = [size for name in self.slicing_arguments if (size := _value_at(arguments, name)) is not None]
        if self.requires_one_slicing_argument and self.slicing_arguments and len(sizes) != 1:
            message = f"Give '{field}' exactly one of these arguments: {', '.join(self.slicing_arguments)}."
            raise RequestError.with_code(ErrorCode.BAD_USER_INPUT, message)
        return max(map(self._size, sizes), default=self.assumed_size)

    def _size(self, value: Any) -> int:
        if isinstance(value, list):
            return len(value)
        # A negative size gets the assumed size, because a subgraph may treat it as unlimited.
        return (
            int(value) if isinstance(value, int | float) and 0 <= value < float("inf") else self.assumed_size
        )


class CostDirectives:
    def __init__(self, schema: GraphQLSchema) -> None:
        self.schema = schema
        links = cast("list[DefinitionNode]", [schema.ast_node, *schema.extension_ast_nodes])
        # `@link` can rename a directive, so this maps each one to its name in this schema.
        directive_names = read_features(DocumentNode(definitions=tuple(filter(None, links))))
        self._cost_name = directive_names.get("cost", "cost")
        self._list_size_name = directive_names.get("listSize", f"{self._cost_name}__listSize")
        self._range_size_name = directive_names.get("rangeSize", "")

    def weight(self, element: GraphQLField | GraphQLArgument | GraphQLInputField) -> int:
        """Returns the element's `@cost`, or else its type's, or else 1 for an object and 0 for a leaf."""
        type_ = get_named_type(element.type)
        for node in (element.ast_node, type_.ast_node):
            for cost in directive_arguments(node.directives if node else (), self._cost_name):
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
                arguments["startArgument"],
                arguments["endArgument"],
                max(1, arguments["stepSeconds"]),
                arguments["maxSize"],
                arguments.get("whenArgument"),
                arguments.get("equals"),
            )
            for arguments in directive_arguments(directives, self._range_size_name)
        )
        arguments = next(directive_arguments(directives, self._list_size_name), None)
        if arguments is None:
            return ListSize(DEFAULT_LIST_SIZE, (), (), False, ranges) if ranges else None
        assumed_size = arguments.get("assumedSize")
        return ListSize(
            DEFAULT_LIST_SIZE if assumed_size is None or assumed_size < 0 else assumed_size,
            _as_tuple(arguments.get("slicingArguments")),
            _as_tuple(arguments.get("sizedFields")),
            arguments.get("requireOneSlicingArgument") is not False,
            ranges,
        )


def _parse_time(value: Any) -> datetime | None:
    """Parses an ISO 8601 date or time. Returns None for an invalid value, which the subgraph will report."""
    try:
        time = datetime.fromisoformat(value.upper())
    except (AttributeError, ValueError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _as_tuple(value: str | list[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _value_at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
