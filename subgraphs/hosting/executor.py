"""Strawberry's executor, which charges each field to the request's work budget and pauses in long lists."""

from collections.abc import Iterable, Sequence
from inspect import iscoroutine
from typing import Any, NamedTuple, Self, cast

from graphql import (
    GraphQLObjectType,
    GraphQLOutputType,
    GraphQLResolveInfo,
    get_named_type,
    get_nullable_type,
    is_abstract_type,
    value_from_ast_untyped,
)
from graphql.execution.collect_fields import FieldDetailsList, GroupedFieldSet
from graphql.pyutils import Path
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext

from core.work import Budget
from subgraphs.hosting.rows import Attributes, Columns, characters_in, row, rows

FIELD_WORK = 12
AWAITED_FIELD_WORK = 80
ARGUMENT_WORK = 10
"""For each value, with those inside lists and objects."""
CHARACTERS_PER_WORK = 10
ITEM_WORK = 6
ERROR_WORK = 60
VALUES_PER_WORK = 5
"""In rows."""
ROW_WORK = 2
TEXT_PER_WORK = 60
"""Characters of keys and values. Aliases repeat a long text at no cost here, but it all has to be encoded."""
# A list is completed in chunks of about this many fields, with a chance to pause before each.
CHUNK_FIELDS = 1_000
CHUNK_VALUES = 20_000


class _ChunkPath(NamedTuple):
    """Stands in for a list's path, so that the items of a later chunk get their true indexes."""

    path: Path
    start: int

    def add_key(self, index: int, typename: str | None = None) -> Path:
        return self.path.add_key(self.start + index, typename)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.path, name)


class MeteredExecutor(StrawberryGraphQLCoreExecutionContext):
    """Once the budget is spent, every remaining field is null, and the caller must discard the result.

    Raising through thousands of tasks instead would leave reference cycles that take long to collect.
    """

    budget: Budget
    """Set before each execution."""

    def __init__(self, *args: Any, attributes: Attributes, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._attributes = attributes
        self._rows: dict[int, tuple[GroupedFieldSet, Columns]] = {}
        """By a selection's id: the selection, which keeps that id in use, and its columns if it is a row."""
        self._argument_work: dict[int, int] = {}
        """By the id of a field's node."""

    def build_per_event_executor(self, payload: Any) -> Self:
        executor = cast(Self, super().build_per_event_executor(payload))
        # Each event collects its fields anew, so memories shared between events would grow without end.
        executor._rows, executor._relevant_sub_fields = {}, {}
        return executor

    def execute_fields(
        self,
        parent_type: GraphQLObjectType,
        source_value: Any,
        path: Path | None,
        grouped_field_set: GroupedFieldSet,
        position_context: Any,
    ) -> Any:
        columns = self._columns(parent_type, grouped_field_set)
        if columns and (values := row(source_value, columns)):
            self.budget.try_spend(len(columns) + characters_in([values], columns) // TEXT_PER_WORK)
            return values
        return super().execute_fields(parent_type, source_value, path, grouped_field_set, position_context)

    def execute_field(
        self,
        parent_type: GraphQLObjectType,
        source: Any,
        field_details_list: FieldDetailsList,
        path: Path,
        position_context: Any,
    ) -> Any:
        node = field_details_list[0].node
        if not self.budget.try_spend(FIELD_WORK + (self._work_of_arguments(node) if node.arguments else 0)):
            return None
        result = super().execute_field(parent_type, source, field_details_list, path, position_context)
        characters = len(str(path.key)) + (len(result) if type(result) is str else 0)
        self.budget.try_spend(
            characters // TEXT_PER_WORK + (AWAITED_FIELD_WORK if iscoroutine(result) else 0)
        )
        return result

    def handle_field_error(self, raw_error: Exception, *args: Any, **kwargs: Any) -> None:
        if self.budget.try_spend(ERROR_WORK):
            super().handle_field_error(raw_error, *args, **kwargs)
        else:
            raw_error.__traceback__ = None

    def complete_iterable_value(
        self,
        item_type: GraphQLOutputType,
        field_details_list: FieldDetailsList,
        info: "GraphQLResolveInfo[Any]",
        path: Path,
        items: Iterable[Any],
        position_context: Any,
    ) -> Any:
        everything = items if type(items) is list else list(items)
        if not everything:
            return []
        size, columns = self._shape(item_type, field_details_list)

        def complete(chunk: Sequence[Any], start: int) -> Any:
            if columns and len(chunk) > 1:
                self.budget.spend(
                    (len(chunk) + 8) * (len(columns) + ROW_WORK * VALUES_PER_WORK) // VALUES_PER_WORK
                )
                if values := rows(chunk, columns):
                    self.budget.spend(characters_in(values, columns) // TEXT_PER_WORK)
                    return values
            self.budget.spend(ITEM_WORK * len(chunk))
            at = cast(Path, _ChunkPath(path, start)) if start else path
            return super(MeteredExecutor, self).complete_iterable_value(
                item_type, field_details_list, info, at, chunk, position_context
            )

        async def complete_in_chunks() -> list[Any]:
            completed: list[Any] = []
            for start in range(0, len(everything), size):
                await self.budget.checkpoint()
                chunk = complete(everything[start : start + size], start)
                completed += await chunk if self.is_awaitable(chunk) else chunk
            return completed

        if len(everything) > size or self.budget.must_wait():
            return complete_in_chunks()
        return complete(everything, 0)

    def _shape(self, item_type: GraphQLOutputType, details: FieldDetailsList) -> tuple[int, Columns]:
        """How many items make a chunk, and their columns if they are rows."""
        type_: Any = get_nullable_type(item_type)
        if isinstance(type_, GraphQLObjectType):
            selection = self.collect_subfields(type_, details)[0]
            columns = self._columns(type_, selection)
            return (CHUNK_VALUES if columns else CHUNK_FIELDS) // (len(selection) + 1) + 1, columns
        type_ = get_named_type(type_)
        possible = self.schema.get_possible_types(type_) if is_abstract_type(type_) else ()
        fields = max((len(self.collect_subfields(each, details)[0]) for each in possible), default=0)
        return CHUNK_FIELDS // (fields + 1) + 1, []

    def _columns(self, type_: GraphQLObjectType, selection: GroupedFieldSet) -> Columns:
        if known := self._rows.get(id(selection)):
            return known[1]
        columns = [
            (alias, attribute)
            for alias, details in selection.items()
            if (attribute := self._attributes.get((type_.name, details[0].node.name.value)))
        ]
        if len(columns) < len(selection):
            columns = []
        self._rows[id(selection)] = (selection, columns)
        return columns

    def _work_of_arguments(self, node: Any) -> int:
        """graphql-core and Strawberry convert a field's arguments again for each object that has it."""
        if id(node) not in self._argument_work:
            values = [
                value_from_ast_untyped(each.value, self.variable_values.coerced) for each in node.arguments
            ]
            characters = 0
            # The list grows as it is read, so nested values are counted too.
            for value in values:
                if isinstance(value, list | dict):
                    values += value.values() if isinstance(value, dict) else value
                elif isinstance(value, str):
                    characters += len(value)
            self._argument_work[id(node)] = ARGUMENT_WORK * len(values) + characters // CHARACTERS_PER_WORK
        return self._argument_work[id(node)]
